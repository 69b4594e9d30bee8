/* A binary heap with the earliest time on top. A zeroed one is empty; free its entries. */
#pragma once

#include "base/alloc.h"

#include <stdint.h>

struct heap {
    struct heap_entry {
        uint64_t ns;
        uint32_t thread;
        /* Of a request in flight, whose event has left the cache by the time that it ends. */
        uint32_t file;
        int32_t gpu;
        uint32_t phase;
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
        const size_t sibling = child + (child + 1 < heap->count);
        child += entries[sibling].ns < entries[child].ns;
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
