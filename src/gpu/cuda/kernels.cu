#include "gpu/cuda/kernels.h"

/* The part of a span that one block works on. */
struct chunk {
    uint8_t *memory;
    uint64_t file_offset;
    uint32_t start, size_bytes;
    uint32_t words; /* leading bytes that can go a word at a time, in words */
    struct pattern pattern;
};

static __device__ struct chunk this_chunk(const struct kernel_task &task)
{
    /* The span crosses PCIe once a block, not once a thread. */
    __shared__ struct pattern_span span;
    if (threadIdx.x < sizeof span / 8)
        ((uint64_t *)&span)[threadIdx.x] = ((const uint64_t *)&task.spans[blockIdx.y])[threadIdx.x];
    __syncthreads();

    struct chunk chunk;
    chunk.start = blockIdx.x * KERNEL_CHUNK_BYTES;
    chunk.size_bytes = chunk.start < span.size_bytes
                           ? min(span.size_bytes - chunk.start, (uint32_t)KERNEL_CHUNK_BYTES)
                           : 0;
    chunk.memory = task.buffer + span.buffer_offset + chunk.start;
    chunk.file_offset = span.file_offset + chunk.start;
    chunk.words = ((uint64_t)chunk.memory | chunk.file_offset) % 8 ? 0 : chunk.size_bytes / 8;
    chunk.pattern = span.pattern;
    return chunk;
}

extern "C" __global__ void gpuio_fill(const struct kernel_task task)
{
    const struct chunk chunk = this_chunk(task);
    for (uint32_t i = threadIdx.x; i < chunk.words; i += KERNEL_THREADS)
        ((uint64_t *)chunk.memory)[i] = pattern_word(chunk.pattern, chunk.file_offset / 8 + i);
    for (uint32_t i = chunk.words * 8 + threadIdx.x; i < chunk.size_bytes; i += KERNEL_THREADS)
        chunk.memory[i] = pattern_byte(chunk.pattern, chunk.file_offset + i);
}

extern "C" __global__ void gpuio_check(const struct kernel_task task)
{
    const struct chunk chunk = this_chunk(task);
    uint32_t bad = UINT32_MAX;
    for (uint32_t i = threadIdx.x; i < chunk.words; i += KERNEL_THREADS) {
        const uint64_t wrong_bits = ((const uint64_t *)chunk.memory)[i] ^
                                    pattern_word(chunk.pattern, chunk.file_offset / 8 + i);
        if (wrong_bits)
            bad = min(bad, i * 8 + (__ffsll((long long)wrong_bits) - 1) / 8);
    }
    for (uint32_t i = chunk.words * 8 + threadIdx.x; i < chunk.size_bytes; i += KERNEL_THREADS)
        if (chunk.memory[i] != pattern_byte(chunk.pattern, chunk.file_offset + i))
            bad = min(bad, i);

    if (bad != UINT32_MAX) {
        atomicMin(task.first_bad, (unsigned long long)blockIdx.y << 32 | (chunk.start + bad));
        *task.alarm = 1;
    }
    if (__syncthreads_or(bad != UINT32_MAX))
        return;
    for (uint32_t i = threadIdx.x; i < chunk.words; i += KERNEL_THREADS)
        ((uint64_t *)chunk.memory)[i] = PATTERN_POISON_BYTE * UINT64_C(0x0101010101010101);
    for (uint32_t i = chunk.words * 8 + threadIdx.x; i < chunk.size_bytes; i += KERNEL_THREADS)
        chunk.memory[i] = PATTERN_POISON_BYTE;
}

enum { VECTOR_BYTES = sizeof(uint4), TILE_BYTES = KERNEL_THREADS * VECTOR_BYTES };

/* All loads come before any store, so that they cross the link together. */
static __device__ void move_vectors(uint4 *to, const uint4 *from, uint32_t count)
{
    uint4 held[KERNEL_CHUNK_BYTES / TILE_BYTES];
#pragma unroll
    for (uint32_t i = 0; i < KERNEL_CHUNK_BYTES / TILE_BYTES; i++)
        if (i * KERNEL_THREADS + threadIdx.x < count)
            held[i] = __ldcg(&from[i * KERNEL_THREADS + threadIdx.x]);
#pragma unroll
    for (uint32_t i = 0; i < KERNEL_CHUNK_BYTES / TILE_BYTES; i++)
        if (i * KERNEL_THREADS + threadIdx.x < count)
            to[i * KERNEL_THREADS + threadIdx.x] = held[i];
}

/* Still reads whole vectors, since a read across the link costs much the same at any size. */
static __device__ void move_unaligned(uint8_t *to, const uint8_t *from, uint32_t size_bytes)
{
    __shared__ uint4 tile[KERNEL_THREADS];
    const uint32_t lead = (uint64_t)from % VECTOR_BYTES, end = lead + size_bytes;
    for (uint32_t start = 0; start < end; start += TILE_BYTES) {
        if (start + threadIdx.x * VECTOR_BYTES < end)
            tile[threadIdx.x] = __ldcg((const uint4 *)(from - lead + start) + threadIdx.x);
        __syncthreads();
        for (uint32_t i = threadIdx.x; i < TILE_BYTES; i += KERNEL_THREADS)
            if (start + i >= lead && start + i < end)
                to[start + i - lead] = ((const uint8_t *)tile)[i];
        __syncthreads();
    }
}

extern "C" __global__ void gpuio_move(const struct kernel_move task)
{
    __shared__ struct kernel_piece piece;
    if (threadIdx.x < sizeof piece / 8)
        ((uint64_t *)&piece)[threadIdx.x] =
            ((const uint64_t *)&task.ring[(task.first + blockIdx.y) & task.mask])[threadIdx.x];
    __syncthreads();

    const uint32_t start = blockIdx.x * KERNEL_CHUNK_BYTES;
    if (start >= piece.size_bytes)
        return;
    const uint32_t size_bytes =
        min((uint32_t)piece.size_bytes - start, (uint32_t)KERNEL_CHUNK_BYTES);
    if (((uint64_t)piece.from | (uint64_t)piece.to | size_bytes) % VECTOR_BYTES)
        move_unaligned(piece.to + start, piece.from + start, size_bytes);
    else
        move_vectors((uint4 *)(piece.to + start), (const uint4 *)(piece.from + start),
                     size_bytes / VECTOR_BYTES);
}
