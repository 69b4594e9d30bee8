/* The files and folders that a session has made, for --cleanup. */
#pragma once

#include "plan/options.h"

/* A zeroed one is empty. */
struct created {
    struct arena arena;
    struct text_list files, folders;
};

void created_add_file(struct created *created, const char *path);
void created_add_folder(struct created *created, const char *path);
/* Has the file reach `end_bytes`, creating it if need be. */
bool created_reserve(const char *path, uint64_t end_bytes, struct created *created,
                     struct error *error);

/* Removes what was created, or else says how much space it takes. Then frees the list. Every rank
 * calls it. */
void created_settle(struct created *created, bool remove, bool quiet);
