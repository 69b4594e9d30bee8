#include "runner/worker_setup.h"

#include "engines/sliced.h"
#include "gpu/gpu.h"
#include "runner/loop_state.h"
#include "runner/worker_files.h"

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

    worker->loop = arena_alloc(&worker->arena, 1, sizeof *worker->loop);
    worker->requests = arena_alloc(&worker->arena, orders->depth, sizeof *worker->requests);
    worker->idle = arena_alloc(&worker->arena, orders->depth, sizeof(struct io_request *));
    worker->batch = arena_alloc(&worker->arena, orders->depth, sizeof(struct io_request *));
    for (; worker->idle_count < orders->depth; worker->idle_count++)
        worker->idle[worker->idle_count] = &worker->requests[worker->idle_count].io;

    if ((orders->uses_gpu && !gpu_bind(orders->gpu, error)) || !worker_open_files(worker, error) ||
        !payload_open(&worker->payload, worker->board, worker->index, error) ||
        !write_data_open(&worker->data, &worker->payload, error) || !open_engine(worker, error))
        return false;
    verify_open(&worker->verifier, &worker->payload, &worker->counters->verified_bytes);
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
