/*
 * What the kernels and their launcher agree on. Each kernel takes one struct by value.
 * Block (x, y) of the grid works on bytes [x, x + 1) * KERNEL_CHUNK_BYTES of span or piece y.
 *
 *   gpuio_fill    writes the pattern.
 *   gpuio_check   poisons a chunk whose cells all pass. It leaves any other as it is, and sets
 *                 suspects[y * the grid's width + x] and *alarm to 1.
 *   gpuio_move    copies. It may read all of an aligned 16 bytes of which the piece has any.
 *   gpuio_persistent   is one block. It copies the ring's pieces in
 * the same way, from number `moved` on, until its time is over. It looks at least once.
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

/*
 * In pinned host memory, followed by the persistent kernel's ring, which only the host writes.
 *
 * An entry of that ring is a piece's three words. Each carries a bit that changes with every lap,
 * so one read across the link both finds a new piece and fetches it. Piece numbers wrap.
 */
struct kernel_gate {
    uint32_t moved;   /* the kernel has finished the pieces before this one */
    uint32_t running; /* the host sets it before a launch, and the kernel clears it as it ends */
    uint8_t gap[120];
};

enum { KERNEL_PIECE_WORDS = 3, KERNEL_RING_LEAST_PIECES = 32 };
#define KERNEL_LAP_BIT (UINT64_C(1) << 63)
#define KERNEL_TO_HOST_BIT (UINT64_C(1) << 62) /* in the size */

struct kernel_persistent {
    struct kernel_gate *gate;
    uint32_t mask;
    uint32_t launch_cycles, idle_cycles; /* it ends after the first, or the second with no piece */
};

PATTERN_FUNCTION uint64_t kernel_gate_bytes(uint32_t mask)
{
    return sizeof(struct kernel_gate) + ((uint64_t)mask + 1) * KERNEL_PIECE_WORDS * 8;
}

PATTERN_FUNCTION uint64_t *kernel_ring_entry(struct kernel_gate *gate, uint32_t mask,
                                             uint32_t number)
{
    return (uint64_t *)(void *)(gate + 1) + (uint64_t)(number & mask) * KERNEL_PIECE_WORDS;
}

PATTERN_FUNCTION uint64_t kernel_lap_bit(uint32_t mask, uint32_t number)
{
    return number & (mask + 1) ? KERNEL_LAP_BIT : 0;
}
