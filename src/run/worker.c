/* A worker's set-up and its stages. */
#include "run/worker.h"

#include "base/clock.h"
#include "engines/sliced.h"
#include "gpu/gpu.h"

#include <numa.h>
#include <numaif.h>

static bool is_page_aligned(const struct load_shape *shape)
{
    uint64_t bits =
        shape->offset_bytes | shape->size_bytes | shape->block_bytes | shape->align_bytes;
    for (uint32_t i = 0; i < shape->mix_count; i++)
        bits |= shape->mix[i].size_bytes;
    return bits % (4 * KIB) == 0;
}

static bool open_engine(struct worker *worker, struct error *error)
{
    const struct worker_orders *orders = worker->orders;
    worker->config = (struct engine_config){
        .fds = worker->fds,
        .fd_count = worker->fd_count,
        .files_change = orders->reopens,
        .offset_bytes = orders->load.offset_bytes,
        .size_bytes = orders->load.size_bytes,
        .file_sizes = worker->load.shape.file_sizes,
        .buffer = &worker->payload.buffer,
        .depth = orders->depth,
        .block_bytes = orders->load.block_bytes,
        .page_aligned = is_page_aligned(&worker->load.shape),
        .register_buffers = orders->register_buffers,
        .poll = orders->poll,
        .host = &engine_types[orders->host_engine],
        .group_bytes = orders->group_bytes,
        .kernel = orders->kernel,
        .kernel_required = orders->kernel_required,
        .sliced = engine_types[orders->engine].ops,
        .slice_bytes = orders->slice_bytes,
        .report = &worker->counters->report,
        .beats = &worker->counters->beats,
    };
    worker->ops = orders->slice_bytes ? &sliced_ops : engine_types[orders->engine].ops;
    worker->engine = worker->ops->open(&worker->config, error);
    if (!worker->engine && orders->has_files)
        error_prefix(error, "%s", worker_path(worker, worker->counters->report.refused_file));
    return worker->engine != NULL;
}

static int32_t node_of(void *address)
{
    int node = UNPLACED;
    return get_mempolicy(&node, NULL, 0, address, MPOL_F_NODE | MPOL_F_ADDR) == 0 ? node : UNPLACED;
}

bool worker_open(struct worker *worker, struct error *error)
{
    const struct worker_orders *orders = worker->orders;
    if (orders->node != UNPLACED && numa_available() == 0)
        numa_set_preferred(orders->node);
    struct load_shape shape = orders->load;
    shape.mix = board_at(worker->board, orders->mix_at);
    shape.steps = board_at(worker->board, orders->steps_at);
    shape.file_sizes = orders->sizes_at ? board_at(worker->board, orders->sizes_at) : NULL;
    load_start(&worker->load, &shape);

    struct request *requests = arena_alloc(&worker->arena, orders->depth, sizeof *requests);
    worker->idle = arena_alloc(&worker->arena, orders->depth, sizeof(struct io_request *));
    worker->batch = arena_alloc(&worker->arena, orders->depth, sizeof(struct io_request *));
    for (; worker->idle_count < orders->depth; worker->idle_count++)
        worker->idle[worker->idle_count] = &requests[worker->idle_count].io;

    if ((orders->uses_gpu && !gpu_bind(orders->gpu, error)) || !worker_open_files(worker, error) ||
        !payload_open(&worker->payload, worker->board, worker->index, error) ||
        !open_engine(worker, error))
        return false;
    void *host_memory = memory_is_on_gpu(orders->memory) ? worker->counters->report.staging
                                                         : worker->payload.buffer.base;
    worker->counters->buffer_node = host_memory ? node_of(host_memory) : UNPLACED;
    return true;
}

void worker_close(struct worker *worker)
{
    worker->ops->close(worker->engine);
    payload_close(&worker->payload);
    if (worker->writer.sink)
        trace_writer_close(&worker->writer);
    worker_close_files(worker);
    arena_free(&worker->arena);
}

/* The first worker to arrive opens the window for all. */
static struct window open_window(struct worker *worker, enum stage stage, uint64_t length_ns)
{
    uint64_t start_ns = 0;
    const uint64_t now_ns = clock_ns();
    if (atomic_compare_exchange_strong(&worker->board->start_ns[stage], &start_ns, now_ns))
        start_ns = now_ns;
    struct worker_counters *lead = board_counters(worker->board, worker->orders->trainer);
    return (struct window){.counters = counters_of_stage(worker->counters, stage),
                           .events = stage == STAGE_MEASURE ? worker->counters->events : NULL,
                           .trainer = &counters_of_stage(lead, stage)->trainer,
                           .start_ns = start_ns,
                           .end_ns = length_ns ? start_ns + length_ns : UINT64_MAX,
                           .paced = stage != STAGE_READBACK && orders_open_loop(worker->orders),
                           .reads_only = stage == STAGE_READBACK};
}

static void restart_load(struct worker *worker, uint64_t passes)
{
    const struct load_shape shape = worker->load.shape;
    load_start(&worker->load, &shape);
    worker->load.pass_limit = passes;
}

static bool warm_up(struct worker *worker, struct error *error)
{
    const struct window window = open_window(worker, STAGE_WARMUP, worker->board->warmup_ns);
    return worker_loop(worker, &window, error);
}

/* A run that only a time ends goes on where its warm-up stopped, and not over cached data. */
static bool measure(struct worker *worker, struct error *error)
{
    const struct worker_orders *orders = worker->orders;
    if (orders->passes || orders->ops || orders->load.scripted)
        restart_load(worker, orders->passes ? orders->passes : UINT64_MAX);
    if (orders->ops)
        worker->load.request_limit = orders->ops;
    const struct window window = open_window(worker, STAGE_MEASURE, orders->runtime_ns);
    return worker_loop(worker, &window, error);
}

/* Makes the requests of the first pass again, as reads, and from the storage if it can. */
static bool read_back(struct worker *worker, struct error *error)
{
    if (!worker_each_file(worker, worker_drop_cache, error))
        return false;
    const uint64_t made = worker->load.made;
    restart_load(worker, 1);
    worker->load.request_limit = made;
    const struct window window = open_window(worker, STAGE_READBACK, 0);
    return worker_loop(worker, &window, error);
}

bool worker_do_stage(struct worker *worker, enum stage stage, struct error *error)
{
    const struct worker_orders *orders = worker->orders;
    const bool writes = orders->load.read_percent < 100;
    switch (stage) {
    case STAGE_WARMUP:
        return !worker->board->warmup_ns || warm_up(worker, error);
    case STAGE_MEASURE:
        return measure(worker, error);
    case STAGE_SYNC:
        return !writes || !orders->end_fsync || worker_each_file(worker, worker_fsync, error);
    case STAGE_READBACK:
        if (orders->checks_resident)
            return worker_check_resident(worker, error);
        return !writes || !orders->verify || read_back(worker, error);
    default:
        return true;
    }
}
