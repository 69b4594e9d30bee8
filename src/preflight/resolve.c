#include "preflight/resolve.h"

#include "base/arith.h"
#include "preflight/bounce_defaults.h"

#include <string.h>

/* The largest batch that cuFile takes by default. */
enum { TRACED_CUFILE_DEPTH_LIMIT = 128 };

enum { MAPPED_GROUPS = 4 };

static bool is_auto(const char *text)
{
    return strcmp(text, "auto") == 0;
}

static bool asks_for_host_memory(const struct options *options)
{
    return options->memory != MEMORY_AUTO && !memory_is_on_gpu(options->memory);
}

bool job_may_need_gpu(const struct job *job)
{
    const struct engine_type *engine = job_engine(job);
    return (engine ? engine_uses_gpu(engine) : !asks_for_host_memory(&job->options)) ||
           memory_needs_gpu(job->options.memory) || !is_auto(job->options.gpu);
}

void resolve_gpu_use(struct job *job, bool has_gpu)
{
    const struct options *options = &job->options;
    const struct engine_type *engine = job_engine(job);
    const bool insists = !is_auto(options->gpu) || options->require == REQUIRE_P2P;
    job->uses_gpu =
        memory_needs_gpu(options->memory) ||
        (engine ? engine_uses_gpu(engine) : !asks_for_host_memory(options) && (has_gpu || insists));
}

static bool uring_works(struct error *error)
{
    static struct error problem;
    static bool probed;
    if (!probed)
        engine_types[ENGINE_IO_URING].ops->probe(&problem);
    probed = true;
    *error = problem;
    return problem.status == STATUS_OK;
}

/* 0 unless a trace says what the depth is. */
static uint32_t traced_depth(const struct job *job)
{
    return job->script && job->asked.depth == AUTO ? job->script->depth : 0;
}

/* io_uring gains nothing on tmpfs, where it hands requests to kernel threads, nor at depth 1. */
static const struct engine_type *best_host_engine(const struct job *job, bool must_queue)
{
    const struct options *options = &job->options;
    struct error unused;
    const bool uring = options->poll != POLL_OFF || must_queue ||
                       (!job_is_in_memory(job) && job->asked.depth != 1 && traced_depth(job) != 1 &&
                        uring_works(&unused));
    return &engine_types[uring ? ENGINE_IO_URING : ENGINE_PSYNC];
}

static uint64_t auto_depth(const struct engine_type *engine, uint64_t block_bytes)
{
    return engine->asynchronous
               ? MIN(MAX(engine->auto_flight_bytes / block_bytes, engine->auto_depth_min),
                     engine->auto_depth_max)
               : 1;
}

static void resolve_bounce(struct job *job)
{
    struct options *options = &job->options;
    const struct engine_type *host = engine_find(job->asked.host_engine);
    host = host ? host : best_host_engine(job, false);
    options->host_engine = host->name;
    if (job->asked.depth == AUTO && !traced_depth(job))
        options->depth = bounce_auto_depth(job, options->depth,
                                           auto_depth(host, options_block_bytes(options, false)));
    if (job->asked.group_bytes == AUTO)
        options->group_bytes = bounce_auto_group_bytes(job);
    if (job->asked.kernel == KERNEL_AUTO)
        options->kernel = bounce_auto_kernel(job);
}

void resolve_set_engine(struct job *job, const struct engine_type *engine)
{
    struct options *options = &job->options;
    options->engine = engine->name;
    options->host_engine = job->asked.host_engine;
    options->group_bytes = job->asked.group_bytes;
    options->kernel = job->asked.kernel;
    if (job->asked.depth == AUTO)
        options->depth = auto_depth(engine, options_block_bytes(options, false));
    if (traced_depth(job) && engine->asynchronous)
        options->depth = engine->route == ROUTE_CUFILE
                             ? MIN(traced_depth(job), TRACED_CUFILE_DEPTH_LIMIT)
                             : traced_depth(job);
    /* In batches, or with several requests in flight, cuFile needs a registration for each block,
     * and a model's pieces do not lie in blocks. */
    if (options->model)
        options->register_buffers =
            engine->batched || (engine->route == ROUTE_CUFILE && options->depth > 1)
                ? TOGGLE_OFF
                : job->asked.register_buffers;
    if (job->asked.memory == MEMORY_AUTO)
        options->memory = engine_uses_gpu(engine) ? MEMORY_DEVICE : MEMORY_MMAP;
    if (engine->route == ROUTE_BOUNCE)
        resolve_bounce(job);
    if (engine->route == ROUTE_MAPPED && job->asked.group_bytes == AUTO)
        options->group_bytes =
            MIN(MAX(options->depth / MAPPED_GROUPS, 1) * options_block_bytes(options, false), GIB);
}

void resolve_engine(struct job *job, struct arena *arena)
{
    struct options *options = &job->options;
    if (options->align_bytes == AUTO)
        options->align_bytes = options_block_bytes(options, true);
    if (options->verify || options->data_format != DATA_GPUIO)
        options->fill = FILL_UNIQUE;
    const struct engine_type *engine = job_engine(job);
    if (!engine && job->uses_gpu && !asks_for_host_memory(options)) {
        engine = &engine_types[ENGINE_BOUNCE];
    } else if (!engine) {
        engine = best_host_engine(job, (options->depth != AUTO && options->depth > 1) ||
                                           traced_depth(job) > 1);
        job_note(job, arena, "engine %s, into host memory: %s", engine->name,
                 asks_for_host_memory(options) ? "--memory asks for that"
                                               : "there is no usable GPU (see `gpuio engines`)");
    }
    resolve_set_engine(job, engine);
}

const struct engine_type *resolve_peer_engine(const struct job *job,
                                              const struct gpu_inventory *inventory)
{
    const struct options *asked = &job->asked;
    const bool tunes_bounce = !is_auto(asked->host_engine) || asked->group_bytes != AUTO ||
                              asked->kernel != KERNEL_AUTO || asked->poll != POLL_OFF;
    if (tunes_bounce || inventory->cufile_problem.status != STATUS_OK || job_is_in_memory(job))
        return NULL;
    return &engine_types[asked->depth == AUTO || asked->depth == 1 ? ENGINE_GDS : ENGINE_GDS_BATCH];
}

bool engine_check_available(const struct engine_type *engine, const struct gpu_inventory *inventory,
                            struct error *error)
{
    if (engine_uses_gpu(engine) && inventory->cuda_problem.status != STATUS_OK)
        *error = inventory->cuda_problem;
    else if (engine->route == ROUTE_CUFILE && inventory->cufile_problem.status != STATUS_OK)
        *error = inventory->cufile_problem;
    else
        return !engine->ops->probe || uring_works(error);
    return false;
}
