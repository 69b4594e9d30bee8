/* First in, first out, of a fixed capacity. */
#pragma once

#include "base/alloc.h"

#include <stdint.h>

/* The counts only grow. */
struct queue {
    void **items;
    uint32_t mask, head, tail;
};

static inline struct queue queue_new(struct arena *arena, uint32_t capacity)
{
    uint32_t size = 1;
    while (size < capacity)
        size *= 2;
    return (struct queue){arena_alloc(arena, size, sizeof(void *)), size - 1, 0, 0};
}

static inline void queue_push(struct queue *queue, void *item)
{
    queue->items[queue->tail++ & queue->mask] = item;
}

static inline void *queue_front(const struct queue *queue)
{
    return queue->head == queue->tail ? NULL : queue->items[queue->head & queue->mask];
}
