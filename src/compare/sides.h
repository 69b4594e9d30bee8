/* The sets of results that are compared: BASE first, and each of the others against it. */
#pragma once

#include "compare/settings.h"

struct side {
    const char *name;
    size_t first, count; /* its share of `results` */
};

/* Zero it first. */
struct sides {
    struct arena arena;
    json_t *results;
    struct side *items;
    size_t count;
    const char *key; /* the option that the sides differ in, after sides_split */
};

void sides_add(struct sides *sides, const char *name, json_t *results);
/* Regroups the results into a side for each value of an option or a label. `by` is KEY, or
 * KEY=BASE,NEW,... */
bool sides_split(struct sides *sides, const char *by, struct error *error);
void sides_free(struct sides *sides);

/* A key as the result spells it, however it was typed. */
char *normal_key(struct arena *arena, const char *typed);
