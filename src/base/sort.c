#include "base/sort.h"

#include "base/alloc.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static uint64_t key_of(const char *item, size_t key_offset)
{
    return *(const uint64_t *)(const void *)(item + key_offset);
}

static void merge_sort(char *items, size_t count, size_t item_bytes, size_t key_offset, char *spare)
{
    if (count < 2)
        return;
    char *right = items + count / 2 * item_bytes, *end = items + count * item_bytes;
    merge_sort(items, count / 2, item_bytes, key_offset, spare);
    merge_sort(right, count - count / 2, item_bytes, key_offset, spare);

    /* Only the stretch in which the halves overlap has to move. */
    char *to = right;
    while (to > items && key_of(to - item_bytes, key_offset) > key_of(right, key_offset))
        to -= item_bytes;
    for (char *left = memcpy(spare, to, (size_t)(right - to)); to < right; to += item_bytes) {
        const bool right_first =
            right < end && key_of(right, key_offset) < key_of(left, key_offset);
        char **from = right_first ? &right : &left;
        memcpy(to, *from, item_bytes);
        *from += item_bytes;
    }
}

void sort_by_key(void *items, size_t count, size_t item_bytes, size_t key_offset)
{
    char *spare = xreallocarray(NULL, count / 2, item_bytes);
    merge_sort(items, count, item_bytes, key_offset, spare);
    free(spare);
}
