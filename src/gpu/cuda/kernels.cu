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
enum { WARP_THREADS = 32, WARPS = KERNEL_THREADS / WARP_THREADS };
enum { WARP_BYTES = KERNEL_CHUNK_BYTES / WARPS };

/* Whether the source can change while the kernel runs, so that the GPU's cache must not serve. */
enum source { SETTLED, CHANGING };

template <source SOURCE> static __device__ uint4 load(const uint4 *from)
{
    return SOURCE == CHANGING ? __ldcv(from) : __ldcg(from);
}

/* By a group of threads. All loads come before any store, so that they cross the link together. */
template <source SOURCE, uint32_t GROUP_THREADS>
static __device__ void move_vectors(uint8_t *to, const uint8_t *from, uint32_t size_bytes)
{
    const uint32_t member = threadIdx.x % GROUP_THREADS, count = size_bytes / VECTOR_BYTES;
    uint4 held[HELD_VECTORS];
#pragma unroll
    for (uint32_t i = 0; i < HELD_VECTORS; i++)
        if (i * GROUP_THREADS + member < count)
            held[i] = load<SOURCE>((const uint4 *)from + i * GROUP_THREADS + member);
#pragma unroll
    for (uint32_t i = 0; i < HELD_VECTORS; i++)
        if (i * GROUP_THREADS + member < count)
            ((uint4 *)to)[i * GROUP_THREADS + member] = held[i];
}

/* Still reads whole vectors, since a read across the link costs much the same at any size. */
template <source SOURCE>
static __device__ void move_unaligned(uint8_t *to, const uint8_t *from, uint64_t size_bytes)
{
    __shared__ uint4 tile[KERNEL_THREADS];
    const uint64_t lead = (uint64_t)from % VECTOR_BYTES, end = lead + size_bytes;
    for (uint64_t start = 0; start < end; start += TILE_BYTES) {
        if (start + threadIdx.x * VECTOR_BYTES < end)
            tile[threadIdx.x] = load<SOURCE>((const uint4 *)(from - lead + start) + threadIdx.x);
        __syncthreads();
        for (uint32_t i = threadIdx.x; i < TILE_BYTES; i += KERNEL_THREADS)
            if (start + i >= lead && start + i < end)
                to[start + i - lead] = ((const uint8_t *)tile)[i];
        __syncthreads();
    }
}

static __device__ bool is_unaligned(const struct kernel_piece &piece)
{
    return ((uint64_t)piece.from | (uint64_t)piece.to | piece.size_bytes) % VECTOR_BYTES;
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
    const struct kernel_piece part = {
        piece.from + start, piece.to + start,
        min((uint32_t)piece.size_bytes - start, (uint32_t)KERNEL_CHUNK_BYTES)};
    if (is_unaligned(part))
        move_unaligned<SETTLED>(part.to, part.from, part.size_bytes);
    else
        move_vectors<SETTLED, KERNEL_THREADS>(part.to, part.from, part.size_bytes);
}

/* The warps take turns, so that small pieces cross the link together too. */
static __device__ void move_pieces(const struct kernel_piece *pieces, uint32_t count)
{
    uint32_t turn = threadIdx.x / WARP_THREADS;
    for (uint32_t i = 0; i < count; i++) {
        const struct kernel_piece piece = pieces[i];
        if (is_unaligned(piece)) {
            move_unaligned<CHANGING>(piece.to, piece.from, piece.size_bytes);
            continue;
        }
        for (uint64_t start = turn * WARP_BYTES; start < piece.size_bytes;
             start += KERNEL_CHUNK_BYTES)
            move_vectors<CHANGING, WARP_THREADS>(
                piece.to + start, piece.from + start,
                min(piece.size_bytes - start, (uint64_t)WARP_BYTES));
        turn = (turn - (piece.size_bytes + WARP_BYTES - 1) / WARP_BYTES) % WARPS;
    }
}

/* What the host wrote before it stored this word is seen after this load. A full fence would cost
 * each request about 4 us. mk/kernels.mk puts one in its place for GPUs before Volta. */
static __device__ uint32_t load_acquire(const volatile uint32_t *word)
{
    uint32_t value;
    asm volatile("ld.acquire.sys.u32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
    return value;
}

extern "C" __global__ void gpuio_persistent(const struct kernel_persistent task)
{
    enum { PIECE_WORDS = sizeof(struct kernel_piece) / 8, LOT = KERNEL_THREADS / PIECE_WORDS };
    __shared__ struct kernel_piece pieces[LOT];
    __shared__ uint32_t first, waiting;
    volatile struct kernel_gate *gate = task.gate;
    const long long end_cycle = clock64() + task.launch_cycles;
    uint32_t moved = threadIdx.x == 0 ? gate->moved : 0;
    for (bool fresh = true;; fresh = false) {
        if (threadIdx.x == 0) {
            first = moved;
            waiting = fresh ? load_acquire(&gate->offered) - moved : 0;
            while (!waiting && clock64() < end_cycle)
                waiting = load_acquire(&gate->offered) - moved;
        }
        __syncthreads();
        const uint32_t count = min(waiting, (uint32_t)LOT);
        if (count == 0)
            break;
        if (threadIdx.x < count * PIECE_WORDS)
            ((uint64_t *)pieces)[threadIdx.x] =
                ((const volatile uint64_t *)&task.ring[(first + threadIdx.x / PIECE_WORDS) &
                                                       task.mask])[threadIdx.x % PIECE_WORDS];
        __syncthreads();
        move_pieces(pieces, count);
        __syncthreads();
        if (threadIdx.x == 0) {
            __threadfence_system();
            gate->moved = moved += count;
        }
    }
    if (threadIdx.x == 0)
        gate->running = 0;
}
