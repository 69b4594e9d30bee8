#include "gpu/cuda/kernels.h"

/* The span crosses PCIe once per block of threads, not once per thread. */
static __device__ struct pattern_span this_span(const struct kernel_task &task)
{
    __shared__ struct pattern_span span;
    if (threadIdx.x < sizeof span / 8)
        ((uint64_t *)&span)[threadIdx.x] = ((const uint64_t *)&task.spans[blockIdx.y])[threadIdx.x];
    __syncthreads();
    return span;
}

/* How many of the chunk's leading bytes can go a word at a time, in words. */
static __device__ uint32_t whole_words(const struct pattern_span &chunk)
{
    return (chunk.buffer_offset | chunk.file_offset) % 8 ? 0 : chunk.size_bytes / 8;
}

extern "C" __global__ void gpuio_fill(const struct kernel_task task)
{
    const struct pattern_span span = this_span(task), chunk = kernel_chunk(span, blockIdx.x);
    const struct pattern_keys keys = pattern_write_keys(&span);
    uint8_t *memory = task.buffer + chunk.buffer_offset;
    const uint32_t words = whole_words(chunk);
    for (uint32_t i = threadIdx.x; i < words; i += KERNEL_THREADS)
        ((uint64_t *)memory)[i] = pattern_written_word(&span, keys, chunk.file_offset / 8 + i);
    for (uint32_t i = words * 8 + threadIdx.x; i < chunk.size_bytes; i += KERNEL_THREADS)
        memory[i] = pattern_written_byte(&span, keys, chunk.file_offset + i);
}

extern "C" __global__ void gpuio_check(const struct kernel_task task)
{
    const struct pattern_span chunk = kernel_chunk(this_span(task), blockIdx.x);
    if (chunk.size_bytes == 0)
        return;
    uint8_t *memory = task.buffer + chunk.buffer_offset;
    bool fails = false;
    for (uint64_t cell =
             (chunk.file_offset / PATTERN_CELL_BYTES + threadIdx.x) * PATTERN_CELL_BYTES;
         cell < chunk.file_offset + chunk.size_bytes; cell += KERNEL_THREADS * PATTERN_CELL_BYTES)
        fails |= !pattern_cell_passes(&chunk, memory, cell);
    if (__syncthreads_or(fails)) {
        if (threadIdx.x == 0) {
            task.suspects[(uint64_t)blockIdx.y * gridDim.x + blockIdx.x] = 1;
            *task.alarm = 1;
        }
        return;
    }
    const uint32_t words = whole_words(chunk);
    for (uint32_t i = threadIdx.x; i < words; i += KERNEL_THREADS)
        ((uint64_t *)memory)[i] = PATTERN_POISON_BYTE * UINT64_C(0x0101010101010101);
    for (uint32_t i = words * 8 + threadIdx.x; i < chunk.size_bytes; i += KERNEL_THREADS)
        memory[i] = PATTERN_POISON_BYTE;
}

enum { VECTOR_BYTES = sizeof(uint4), TILE_BYTES = KERNEL_THREADS * VECTOR_BYTES };
enum { HELD_VECTORS = KERNEL_CHUNK_BYTES / TILE_BYTES };
enum { WARP_THREADS = 32, WARP_BYTES = WARP_THREADS * HELD_VECTORS * VECTOR_BYTES };
static const uint32_t ALL_LANES = UINT32_MAX;

/* Whether the source can change while the kernel runs, so that the GPU's cache must not serve. */
enum source { SETTLED, CHANGING };

template <source SOURCE> static __device__ uint4 load(const uint4 *from)
{
    return SOURCE == CHANGING ? __ldcv(from) : __ldcg(from);
}

/* By one warp. All loads come before any store, so that they cross the link together. */
template <source SOURCE>
static __device__ void move_vectors(uint8_t *to, const uint8_t *from, uint32_t size_bytes)
{
    const uint32_t lane = threadIdx.x % WARP_THREADS, count = size_bytes / VECTOR_BYTES;
    uint4 held[HELD_VECTORS];
#pragma unroll
    for (uint32_t i = 0; i < HELD_VECTORS; i++)
        if (i * WARP_THREADS + lane < count)
            held[i] = load<SOURCE>((const uint4 *)from + i * WARP_THREADS + lane);
#pragma unroll
    for (uint32_t i = 0; i < HELD_VECTORS; i++)
        if (i * WARP_THREADS + lane < count)
            ((uint4 *)to)[i * WARP_THREADS + lane] = held[i];
}

/* By one warp, through its `tile` of shared memory. It still reads whole vectors, since a read
 * across the link costs much the same at any size. */
template <source SOURCE>
static __device__ void move_unaligned(uint8_t *to, const uint8_t *from, uint32_t size_bytes,
                                      uint4 *tile)
{
    enum { STEP_BYTES = WARP_THREADS * VECTOR_BYTES };
    const uint32_t lane = threadIdx.x % WARP_THREADS, lead = (uint64_t)from % VECTOR_BYTES,
                   end = lead + size_bytes;
    for (uint32_t start = 0; start < end; start += STEP_BYTES) {
        if (start + lane * VECTOR_BYTES < end)
            tile[lane] = load<SOURCE>((const uint4 *)(from - lead + start) + lane);
        __syncwarp();
        for (uint32_t i = lane; i < STEP_BYTES; i += WARP_THREADS)
            if (start + i >= lead && start + i < end)
                to[start + i - lead] = ((const uint8_t *)tile)[i];
        __syncwarp();
    }
}

/* By one warp: up to WARP_BYTES of the piece, from `start` on. */
template <source SOURCE>
static __device__ void move_part(const struct kernel_piece &piece, uint64_t start, uint4 *tile)
{
    const uint32_t size_bytes = min(piece.size_bytes - start, (uint64_t)WARP_BYTES);
    if (((uint64_t)piece.from | (uint64_t)piece.to | size_bytes) % VECTOR_BYTES)
        move_unaligned<SOURCE>(piece.to + start, piece.from + start, size_bytes, tile);
    else
        move_vectors<SOURCE>(piece.to + start, piece.from + start, size_bytes);
}

extern "C" __global__ void gpuio_move(const struct kernel_move task)
{
    __shared__ struct kernel_piece piece;
    __shared__ uint4 tiles[KERNEL_THREADS];
    if (threadIdx.x < KERNEL_PIECE_WORDS)
        ((uint64_t *)&piece)[threadIdx.x] =
            ((const uint64_t *)&task.ring[(task.first + blockIdx.y) & task.mask])[threadIdx.x];
    __syncthreads();
    const uint32_t warp = threadIdx.x / WARP_THREADS,
                   start = blockIdx.x * KERNEL_CHUNK_BYTES + warp * WARP_BYTES;
    if (start < piece.size_bytes)
        move_part<SETTLED>(piece, start, tiles + warp * WARP_THREADS);
}

#include "gpu/cuda/persistent.cu"
