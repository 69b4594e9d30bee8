/* How bounce is set where the user left it to gpuio. docs/engines.md has the rules. */
#include "engines/catalog.h"

#include "base/arith.h"
#include "base/units.h"
#include "engines/bounce/sliced.h"

#include <stdio.h>

/* So many threads that read memory can fill the link, and share the driver's rate of calls. */
enum { MANY_THREADS = 8 };
/* A launch costs more than a copy, so it needs larger groups. */
#define KERNEL_FLIGHT_BYTES (4 * MIB)
#define SLICE_BYTES MIB
/* With no call to pay for, groups can be so small that all four stay in the core's cache. */
#define PERSISTENT_GROUP_BYTES (256 * KIB)
/* With 8 or more threads, one such block per thread saturates PCIe. */
#define HUGE_BLOCK_BYTES (16 * MIB)

struct choice {
    const struct engine_workload *workload;
    const struct engine_settings *asked;
    struct engine_settings *settings;
};

static bool host_queues(const struct choice *choice)
{
    return engine_has(engine_find(choice->settings->host_engine), ENGINE_QUEUES);
}

static bool reads_memory(const struct choice *choice)
{
    return choice->workload->in_memory && !host_queues(choice) &&
           choice->workload->read_percent == 100;
}

/* Not a model, whose time includes the tenth of a second that it takes to load the kernel. */
static bool fills_link_by_kernel(const struct choice *choice)
{
    return reads_memory(choice) && choice->workload->threads >= MANY_THREADS &&
           !choice->workload->is_model;
}

/* Whether the settings are those for a persistent kernel that reads memory. Not where sizes vary:
 * they go by the largest block, and would leave too few small ones in flight. Not unasked on ranks,
 * which may share a GPU, where each would wait out the others' turns. */
static bool persists(const struct choice *choice)
{
    if (choice->workload->sizes_vary)
        return false;
    return choice->asked->kernel == KERNEL_AUTO
               ? fills_link_by_kernel(choice) && choice->workload->ranks == 1 &&
                     choice->asked->depth != 1
               : choice->asked->kernel == KERNEL_PERSISTENT && reads_memory(choice);
}

static uint64_t least_slice_bytes(const struct choice *choice)
{
    return persists(choice) ? PERSISTENT_GROUP_BYTES : SLICE_BYTES;
}

static uint64_t persistent_depth(const struct choice *choice)
{
    const uint64_t group_bytes =
        choice->asked->group_bytes == AUTO ? 0 : choice->asked->group_bytes;
    const uint64_t flight_bytes =
        MIN(4 * MAX(group_bytes, PERSISTENT_GROUP_BYTES), KERNEL_FLIGHT_BYTES);
    return MAX(flight_bytes / MAX(choice->workload->block_bytes, 4 * KIB), 2);
}

/* `--depth 1` is the classic read and copy. */
static bool is_sliced(const struct choice *choice)
{
    return reads_memory(choice) && choice->workload->block_bytes > least_slice_bytes(choice) &&
           choice->asked->depth != 1;
}

static uint64_t auto_depth(const struct choice *choice, uint64_t depth, uint64_t host_depth)
{
    if (host_queues(choice))
        return MAX(depth, host_depth);
    const bool many_threads_read =
        choice->workload->threads >= MANY_THREADS && choice->workload->read_percent == 100;
    if (is_sliced(choice) && many_threads_read && choice->workload->block_bytes > HUGE_BLOCK_BYTES)
        return 1;
    if (persists(choice))
        return persistent_depth(choice);
    if (is_sliced(choice)) /* one block is cut while the last slices of another arrive */
        return 2;
    if (many_threads_read && choice->workload->block_bytes >= HUGE_BLOCK_BYTES)
        return 1;
    const bool launches = choice->workload->scatter || fills_link_by_kernel(choice);
    return MAX(depth,
               launches ? KERNEL_FLIGHT_BYTES / MAX(choice->workload->block_bytes, 4 * KIB) : 0);
}

/* While one group is copied, the others keep the storage busy. A queue on a device needs more of
 * them, since a group waits for its slowest request. Small groups stay in the core's cache; blocks
 * too large for that go in pairs, since copies of 1 MiB leave the link a tenth idle. */
static uint64_t auto_group_bytes(const struct choice *choice)
{
    const uint64_t block = choice->workload->block_bytes;
    if (is_sliced(choice))
        return least_slice_bytes(choice);
    const bool pairs = !host_queues(choice) && !persists(choice) && !fills_link_by_kernel(choice) &&
                       block >= (choice->workload->scatter ? 64 * KIB : MIB);
    const uint64_t groups = host_queues(choice) ? 8 : pairs ? 2 : 4;
    return MAX(MIN(choice->settings->depth / groups, (pairs ? 2 * MIB : MIB) / block), 1) * block;
}

/* The copy engine rests between two copies, while the kernels of several workers overlap. */
static enum kernel_use auto_kernel(const struct choice *choice)
{
    if (fills_link_by_kernel(choice) && (choice->settings->depth > 1 || is_sliced(choice)))
        return persists(choice) ? KERNEL_PERSISTENT : KERNEL_ON;
    return choice->workload->scatter &&
                   choice->settings->group_bytes >= 2 * choice->workload->block_bytes
               ? KERNEL_ON
               : KERNEL_OFF;
}

/* Never on a device, which must get the requests that were asked for. */
static uint32_t slice_bytes(const struct choice *choice)
{
    const uint64_t group_bytes = choice->settings->group_bytes, least = least_slice_bytes(choice),
                   bytes = MAX(group_bytes / least, 1) * least;
    return choice->workload->in_memory && MAX(group_bytes, bytes) < choice->workload->block_bytes
               ? (uint32_t)bytes
               : 0;
}

static void bounce_choose(const struct engine_workload *workload,
                          const struct engine_settings *asked, struct engine_settings *settings)
{
    const struct choice choice = {workload, asked, settings};
    const struct engine_type *host = engine_find(asked->host_engine);
    host = host ? host : engine_for_host(workload, asked, false);
    snprintf(settings->host_engine, sizeof settings->host_engine, "%s", host->name);
    if (asked->depth == AUTO && !workload->traced_depth)
        settings->depth =
            auto_depth(&choice, settings->depth, engine_auto_depth(host, workload->block_bytes));
    if (asked->group_bytes == AUTO)
        settings->group_bytes = auto_group_bytes(&choice);
    if (asked->kernel == KERNEL_AUTO)
        settings->kernel = auto_kernel(&choice);
    settings->kernel_required = asked->kernel != KERNEL_AUTO;
    settings->slice_bytes = slice_bytes(&choice);
    settings->staging_bytes = settings->slice_bytes
                                  ? (uint64_t)SLICES_IN_FLIGHT * settings->slice_bytes
                                  : settings->depth * workload->block_bytes;
}

/* Weak, and so NULL in a build without the CUDA Toolkit. */
extern const struct engine_ops bounce_ops __attribute__((weak));

static const struct engine_type bounce_type = {
    .name = "bounce",
    .summary = "through pinned host memory, in coalesced asynchronous copies",
    .order = 40,
    .route = ROUTE_BOUNCE,
    .traits = ENGINE_MOVES_DATA | ENGINE_TO_GPU | ENGINE_QUEUES | ENGINE_STAGES | ENGINE_GROUPS |
              ENGINE_REGISTERS,
    .auto_depth = {2 * MIB, 4, 512},
    .choose = bounce_choose,
    .ops = &bounce_ops,
};
ENGINE_REGISTER(bounce_type)
