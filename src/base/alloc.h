/* Allocation of bookkeeping, which aborts when memory runs out. IO buffers are not made here. */
#pragma once

#include "base/error.h"

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *items, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

/* Zeroed allocations that are freed together. A zeroed arena is empty. */
struct arena {
    struct arena_block *blocks;
};

void *arena_alloc(struct arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2)
    __attribute__((returns_nonnull));
/* Returns `items`, or a copy, with room for one more. The array must have grown by this alone. */
void *arena_grow(struct arena *arena, void *items, size_t count, size_t size)
    __attribute__((returns_nonnull));
/* Adds the name, and no copy of it, to such an array unless it is there. True if it was new. */
bool arena_add_name(struct arena *arena, const char ***names, size_t *count, const char *name);
void arena_free(struct arena *arena);

/* Adds a zeroed element to the array and yields its address, which holds until the next push. */
#define ARENA_PUSH(arena, items, count)                                                            \
    ((items) = arena_grow((arena), (items), (count), sizeof(__typeof__(*(items)))),                \
     &(items)[(count)++])
