/*
 * What the kernels and their launcher agree on. Each kernel takes one struct by value.
 * Block (x, y) of the grid works on bytes [x, x + 1) * KERNEL_CHUNK_BYTES of span or piece y.
 *
 *   gpuio_fill    writes the pattern.
 *   gpuio_check   poisons a chunk whose cells all pass. It leaves any other as it is, and sets
 *                 suspects[y * the grid's width + x] and *alarm to 1.
 *   gpuio_move    copies. It may read all of an aligned 16 bytes of which the piece has any.
 *   gpuio_persistent   is one block. It copies so too, from piece `moved` up to `offered`, and
 * waits for more until its shift is over. It moves some first, however short the shift.
 */
#pragma once

#include "base/pattern_word.h"

enum { KERNEL_CHUNK_BYTES = 32768, KERNEL_THREADS = 256 };

struct kernel_task {
    uint8_t *buffer;                  /* device memory */
    const struct pattern_span *spans; /* pinned host memory */
    volatile uint8_t *suspects;       /* pinned host memory */
    volatile uint32_t *alarm;         /* pinned host memory */
};

/* The part of a span that block x works on. It may be empty. */
PATTERN_FUNCTION struct pattern_span kernel_chunk(struct pattern_span span, uint32_t x)
{
    const uint32_t start = x * KERNEL_CHUNK_BYTES,
                   left_bytes = start < span.size_bytes ? span.size_bytes - start : 0;
    span.buffer_offset += start;
    span.file_offset += start;
    span.size_bytes = left_bytes < KERNEL_CHUNK_BYTES ? left_bytes : (uint32_t)KERNEL_CHUNK_BYTES;
    return span;
}

struct kernel_piece {
    const uint8_t *from;
    uint8_t *to;
    uint64_t size_bytes;
};

/* Piece y is ring[(first + y) & mask]. */
struct kernel_move {
    const struct kernel_piece *ring; /* pinned host memory */
    uint32_t first, mask;
};

/* The two sides write different cache lines. The counts are of pieces, and wrap. */
struct kernel_gate {
    uint32_t offered; /* by the host */
    uint8_t gap[124];
    uint32_t moved;   /* by the kernel */
    uint32_t running; /* the host sets it before a launch, and the kernel clears it as it ends */
};

/* Piece n is ring[n & mask]. */
struct kernel_persistent {
    const struct kernel_piece *ring; /* pinned host memory */
    struct kernel_gate *gate;        /* pinned host memory */
    uint32_t mask, launch_cycles;
};
