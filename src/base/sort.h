/* A stable sort, which qsort need not be. It is inline, so that the item's size is a constant. */
#pragma once

#include "base/alloc.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static inline uint64_t sort_key(const char *item, size_t sort_keyfset)
{
    return *(const uint64_t *)(const void *)(item + sort_keyfset);
}

static inline void sort_range(char *items, size_t count, size_t item_bytes, size_t sort_keyfset,
                              char *spare)
{
    if (count < 2)
        return;
    char *right = items + count / 2 * item_bytes, *end = items + count * item_bytes;
    sort_range(items, count / 2, item_bytes, sort_keyfset, spare);
    sort_range(right, count - count / 2, item_bytes, sort_keyfset, spare);

    /* Only the stretch in which the halves overlap has to move. */
    char *to = right;
    while (to > items && sort_key(to - item_bytes, sort_keyfset) > sort_key(right, sort_keyfset))
        to -= item_bytes;
    for (char *left = memcpy(spare, to, (size_t)(right - to)); to < right; to += item_bytes) {
        const bool right_first =
            right < end && sort_key(right, sort_keyfset) < sort_key(left, sort_keyfset);
        char **from = right_first ? &right : &left;
        memcpy(to, *from, item_bytes);
        *from += item_bytes;
    }
}

/* By the uint64_t at `key_offset` in each item. Items that are nearly sorted take about one pass.
 */
static inline void sort_by_key(void *items, size_t count, size_t item_bytes, size_t sort_keyfset)
{
    char *spare = xreallocarray(NULL, count / 2, item_bytes);
    sort_range(items, count, item_bytes, sort_keyfset, spare);
    free(spare);
}
