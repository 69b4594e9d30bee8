#include "preflight/bounce_defaults.h"

#include "base/arith.h"

/* So many threads that read memory can fill the link, and share the driver's rate of calls. */
enum { MANY_THREADS = 8 };
/* A launch costs more than a copy, so it needs larger groups. */
#define KERNEL_FLIGHT_BYTES (4 * MIB)
#define SLICE_BYTES MIB
/* With no call to pay for, groups can be so small that all four stay in the core's cache. */
#define PERSISTENT_GROUP_BYTES (256 * KIB)
/* With 8 or more threads, one such block per thread saturates PCIe. */
#define HUGE_BLOCK_BYTES (16 * MIB)

static uint64_t block_bytes(const struct job *job)
{
    return options_block_bytes(&job->options, false);
}

static bool host_queues(const struct job *job)
{
    return engine_find(job->options.host_engine)->asynchronous;
}

static bool reads_memory(const struct job *job)
{
    return job_is_in_memory(job) && !host_queues(job) && options_read_percent(&job->options) == 100;
}

/* Not a model, whose time includes the tenth of a second that it takes to load the kernel. */
static bool fills_link_by_kernel(const struct job *job)
{
    return reads_memory(job) && job->options.threads >= MANY_THREADS && !job->options.model;
}

/* Whether the settings are those for a persistent kernel that reads memory. Not where sizes vary:
 * they go by the largest block, and would leave too few small ones in flight. Not unasked on ranks,
 * which may share a GPU, where each would wait out the others' turns. */
static bool persists(const struct job *job)
{
    if (job->options.bs_mix.count || job->script)
        return false;
    return job->asked.kernel == KERNEL_AUTO
               ? fills_link_by_kernel(job) && job->ranks == 1 && job->asked.depth != 1
               : job->asked.kernel == KERNEL_PERSISTENT && reads_memory(job);
}

static uint64_t least_slice_bytes(const struct job *job)
{
    return persists(job) ? PERSISTENT_GROUP_BYTES : SLICE_BYTES;
}

static uint64_t persistent_depth(const struct job *job)
{
    const uint64_t group_bytes = job->asked.group_bytes == AUTO ? 0 : job->asked.group_bytes;
    const uint64_t flight_bytes =
        MIN(4 * MAX(group_bytes, PERSISTENT_GROUP_BYTES), KERNEL_FLIGHT_BYTES);
    return MAX(flight_bytes / MAX(block_bytes(job), 4 * KIB), 2);
}

/* `--depth 1` is the classic read and copy. */
static bool is_sliced(const struct job *job)
{
    return reads_memory(job) && block_bytes(job) > least_slice_bytes(job) && job->asked.depth != 1;
}

uint64_t bounce_auto_depth(const struct job *job, uint64_t depth, uint64_t host_depth)
{
    if (host_queues(job))
        return MAX(depth, host_depth);
    const bool many_threads_read =
        job->options.threads >= MANY_THREADS && options_read_percent(&job->options) == 100;
    if (is_sliced(job) && many_threads_read && block_bytes(job) > HUGE_BLOCK_BYTES)
        return 1;
    if (persists(job))
        return persistent_depth(job);
    if (is_sliced(job)) /* one block is cut while the last slices of another arrive */
        return 2;
    if (many_threads_read && block_bytes(job) >= HUGE_BLOCK_BYTES)
        return 1;
    const bool launches = job->options.scatter || fills_link_by_kernel(job);
    return MAX(depth, launches ? KERNEL_FLIGHT_BYTES / MAX(block_bytes(job), 4 * KIB) : 0);
}

/* While one group is copied, the others keep the storage busy. A queue on a device needs more of
 * them, since a group waits for its slowest request. Small groups stay in the core's cache; blocks
 * too large for that go in pairs, since copies of 1 MiB leave the link a tenth idle. */
uint64_t bounce_auto_group_bytes(const struct job *job)
{
    const struct options *options = &job->options;
    const uint64_t block = block_bytes(job);
    if (is_sliced(job))
        return least_slice_bytes(job);
    const bool pairs = !host_queues(job) && !persists(job) && !fills_link_by_kernel(job) &&
                       block >= (options->scatter ? 64 * KIB : MIB);
    const uint64_t groups = host_queues(job) ? 8 : pairs ? 2 : 4;
    return MAX(MIN(options->depth / groups, (pairs ? 2 * MIB : MIB) / block), 1) * block;
}

/* The copy engine rests between two copies, while the kernels of several workers overlap. */
enum kernel_use bounce_auto_kernel(const struct job *job)
{
    const struct options *options = &job->options;
    if (fills_link_by_kernel(job) && (options->depth > 1 || is_sliced(job)))
        return persists(job) ? KERNEL_PERSISTENT : KERNEL_ON;
    return options->scatter && options->group_bytes >= 2 * block_bytes(job) ? KERNEL_ON
                                                                            : KERNEL_OFF;
}

/* Never on a device, which must get the requests that were asked for. */
uint32_t bounce_slice_bytes(const struct job *job)
{
    if (job_engine(job)->route != ROUTE_BOUNCE || !job_is_in_memory(job))
        return 0;
    const uint64_t least = least_slice_bytes(job),
                   bytes = MAX(job->options.group_bytes / least, 1) * least;
    return job->options.group_bytes < block_bytes(job) && bytes < block_bytes(job) ? (uint32_t)bytes
                                                                                   : 0;
}
