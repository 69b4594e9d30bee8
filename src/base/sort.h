#pragma once

#include <stddef.h>

/* A stable sort, which qsort need not be, by the uint64_t at `key_offset` in each item. Items that
 * are nearly sorted take little more than one pass. */
void sort_by_key(void *items, size_t count, size_t item_bytes, size_t key_offset);
