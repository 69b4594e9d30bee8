/* Makes a point's files ready, just before each run, and remembers the ones that it created. */
#pragma once

#include "run/ledger.h"

/* A zeroed one is empty. */
struct created {
    struct arena arena;
    struct text_list files, folders;
};

void created_add_file(struct created *created, const char *path);

/* Has the file reach `end_bytes`, creating it if need be. */
bool targets_reserve(const char *path, uint64_t end_bytes, struct created *created,
                     struct error *error);

/* Every rank calls it, as it does the next, and all fail if one does. */
bool targets_prepare(struct point *point, const struct ledger *ledger, struct created *created,
                     struct arena *arena, bool quiet, struct error *error);

/* Removes what was created, or else says how much space it takes. Then frees the list. */
void created_settle(struct created *created, bool remove, bool quiet);
