/* A binary heap with the earliest time on top. A zeroed one is empty; free its entries. */
#pragma once

#include "base/alloc.h"

#include <stdint.h>

struct heap {
    struct heap_entry {
        uint64_t ns;
        size_t index;
    } * entries;
    size_t count, room;
};

static inline void heap_push(struct heap *heap, struct heap_entry entry)
{
    if (heap->count == heap->room) {
        heap->room = 2 * heap->room + 64;
        heap->entries = xreallocarray(heap->entries, heap->room, sizeof entry);
    }
    size_t at = heap->count++;
    for (; at && entry.ns < heap->entries[(at - 1) / 2].ns; at = (at - 1) / 2)
        heap->entries[at] = heap->entries[(at - 1) / 2];
    heap->entries[at] = entry;
}

static inline void heap_replace_top(struct heap *heap, struct heap_entry entry)
{
    struct heap_entry *entries = heap->entries;
    size_t at = 0;
    for (size_t child = 1; child < heap->count; child = 2 * at + 1) {
        child += child + 1 < heap->count && entries[child + 1].ns < entries[child].ns;
        if (entry.ns <= entries[child].ns)
            break;
        entries[at] = entries[child];
        at = child;
    }
    entries[at] = entry;
}

static inline void heap_pop(struct heap *heap)
{
    heap->count--;
    heap_replace_top(heap, heap->entries[heap->count]);
}
