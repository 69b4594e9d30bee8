/*
 * The persistent kernel, which kernels.cu includes. Its warps form a pipeline with no barrier, so a
 * new piece never waits for an earlier one to cross the link:
 *
 *   the fetcher   reads the host's ring, and queues new pieces in shared memory;
 *   the movers    each go through that queue, and take parts of 4 KiB in turn;
 *   the reporter  tells the host how far the slowest mover has come.
 */

enum { MOVERS = KERNEL_THREADS / WARP_THREADS - 2 };
enum { QUEUE_PIECES = 64, FETCHED_PIECES = WARP_THREADS / KERNEL_PIECE_WORDS };

/* In shared memory. All counts are piece numbers. */
struct pipeline {
    volatile uint64_t queue[QUEUE_PIECES][KERNEL_PIECE_WORDS];
    volatile uint32_t fetched, passed[MOVERS], reported;
    volatile uint32_t closed; /* `fetched` is final */
};

/* What the host wrote before it stored this word is seen after this load. A full fence would cost
 * each request about 4 us. mk/kernels.mk puts one in its place for GPUs before Volta. */
static __device__ uint64_t load_acquire(const uint64_t *word)
{
    uint64_t value;
    asm volatile("ld.acquire.sys.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
    return value;
}

/* Lane 0's value, so that all lanes of a warp take the same branch. */
template <typename T> static __device__ T uniform(T value)
{
    return __shfl_sync(ALL_LANES, value, 0);
}

/* Each lane reads one word of the next few entries. Returns how many pieces it queued. */
static __device__ uint32_t fetch_once(const struct kernel_persistent &task,
                                      struct pipeline &pipeline, uint32_t next)
{
    const uint32_t lane = threadIdx.x % WARP_THREADS, number = next + lane / KERNEL_PIECE_WORDS,
                   room = min((uint32_t)FETCHED_PIECES,
                              uniform(pipeline.reported) + QUEUE_PIECES - next);
    const bool reads = lane < room * KERNEL_PIECE_WORDS;
    const uint64_t word = reads ? load_acquire(kernel_ring_entry(task.gate, task.mask, number) +
                                               lane % KERNEL_PIECE_WORDS)
                                : 0;
    const uint32_t fresh = __ballot_sync(ALL_LANES, reads && (word & KERNEL_LAP_BIT) ==
                                                                 kernel_lap_bit(task.mask, number));
    const uint32_t count = (__ffs(~fresh) - 1) / KERNEL_PIECE_WORDS;
    if (count == 0)
        return 0;
    if (lane < count * KERNEL_PIECE_WORDS)
        pipeline.queue[number % QUEUE_PIECES][lane % KERNEL_PIECE_WORDS] = word & ~KERNEL_LAP_BIT;
    __threadfence_block();
    __syncwarp();
    if (lane == 0)
        pipeline.fetched = next + count;
    return count;
}

static __device__ void fetch(const struct kernel_persistent &task, struct pipeline &pipeline,
                             uint32_t next)
{
    const long long start_cycle = uniform(clock64());
    long long now_cycle = start_cycle, busy_cycle = start_cycle;
    do {
        next += fetch_once(task, pipeline, next);
        now_cycle = uniform(clock64());
        if (uniform(pipeline.reported) != next)
            busy_cycle = now_cycle;
    } while (now_cycle - start_cycle < task.launch_cycles &&
             now_cycle - busy_cycle < task.idle_cycles);
    __threadfence_block();
    if (threadIdx.x % WARP_THREADS == 0)
        pipeline.closed = 1;
}

/* Whether piece `number` will never be fetched by this launch. */
static __device__ bool is_past_end(const struct pipeline &pipeline, uint32_t number)
{
    if (!uniform(pipeline.closed))
        return false;
    __threadfence_block();
    return uniform(pipeline.fetched) == number;
}

static __device__ void move(struct pipeline &pipeline, uint32_t mover, uint32_t next, uint4 *tile)
{
    for (uint32_t turn = mover;;) {
        if (uniform(pipeline.fetched) == next) {
            if (is_past_end(pipeline, next))
                return;
            continue;
        }
        __threadfence_block();
        const volatile uint64_t *words = pipeline.queue[next % QUEUE_PIECES];
        const struct kernel_piece piece = {(const uint8_t *)words[0], (uint8_t *)words[1],
                                           words[2] & ~KERNEL_TO_HOST_BIT};
        const bool to_host = words[2] & KERNEL_TO_HOST_BIT;
        const uint32_t parts = (piece.size_bytes + WARP_BYTES - 1) / WARP_BYTES;
        const bool has_part = turn < parts;
        for (; turn < parts; turn += MOVERS)
            move_part<CHANGING>(piece, (uint64_t)turn * WARP_BYTES, tile);
        turn -= parts;
        if (has_part && to_host) /* the data must reach the host before the report does */
            __threadfence_system();
        else if (has_part)
            __threadfence_block();
        __syncwarp();
        next++;
        if (threadIdx.x % WARP_THREADS == 0)
            pipeline.passed[mover] = next;
    }
}

/* Data for the GPU need only reach its L2 cache, through which every later reader goes. That fence
 * is much faster than one for the whole system. */
static __device__ void report(const struct kernel_persistent &task, struct pipeline &pipeline,
                              uint32_t reported)
{
    const uint32_t lane = threadIdx.x % WARP_THREADS;
    volatile struct kernel_gate *gate = task.gate;
    while (!is_past_end(pipeline, reported)) {
        uint32_t count = pipeline.passed[lane % MOVERS] - reported;
        if (__any_sync(ALL_LANES, count == 0))
            continue;
        for (uint32_t distance = WARP_THREADS / 2; distance > 0; distance /= 2)
            count = min(count, __shfl_xor_sync(ALL_LANES, count, distance));
        __threadfence_block();
        __syncwarp();
        reported += count;
        if (lane == 0) {
            __threadfence();
            gate->moved = reported;
            pipeline.reported = reported;
        }
        __syncwarp();
    }
    if (lane == 0)
        gate->running = 0;
}

extern "C" __global__ void gpuio_persistent(const struct kernel_persistent task)
{
    __shared__ struct pipeline pipeline;
    __shared__ uint4 tiles[MOVERS][WARP_THREADS];
    __shared__ uint32_t first;
    if (threadIdx.x == 0) {
        first = pipeline.fetched = pipeline.reported = *(volatile uint32_t *)&task.gate->moved;
        pipeline.closed = 0;
        for (uint32_t mover = 0; mover < MOVERS; mover++)
            pipeline.passed[mover] = first;
    }
    __syncthreads();
    const uint32_t warp = threadIdx.x / WARP_THREADS;
    if (warp < MOVERS)
        move(pipeline, warp, first, tiles[warp]);
    else if (warp == MOVERS)
        fetch(task, pipeline, first);
    else
        report(task, pipeline, first);
}
