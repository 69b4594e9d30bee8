#include "run/resolve.h"

#include "base/file.h"
#include "plan/files.h"
#include "run/payload.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Data that is filled once repeats after a worker's write slots, which hold this much together. */
#define WRITE_POOL_JOB_BYTES (128 * MIB)
#define WRITE_POOL_MAX_BYTES (32 * MIB)
#define WRITE_POOL_MIN_BYTES MIB
enum { WRITE_POOL_SLOT_LIMIT = 65536 };
/* Where each slot is registered with cuFile, at several milliseconds each. */
#define REGISTERED_POOL_BYTES (256 * KIB)
enum { REGISTERED_POOL_SLOT_LIMIT = 64 };
/* The largest batch that cuFile takes by default. */
enum { TRACED_CUFILE_DEPTH_LIMIT = 128 };

/* Where bounce has a block so large on each of so many threads, they keep the link busy among them,
 * and a second block each would only push the first out of the CPU's cache. */
#define HUGE_BLOCK_BYTES (16 * MIB)
enum { CROWD_THREADS = 8 };
/* A launch costs more than a copy, so it needs larger groups. */
#define SCATTER_FLIGHT_BYTES (4 * MIB)
enum { MAPPED_GROUPS = 4 };
/* What is pinned cannot be reclaimed, so more would invite the OOM killer. */
enum { PINNABLE_PERCENT = 80 };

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
    const bool in_memory = job->storage && job->storage->kind == STORAGE_MEMORY;
    struct error unused;
    const bool uring =
        options->poll != POLL_OFF || must_queue ||
        (!in_memory && job->asked.depth != 1 && traced_depth(job) != 1 && uring_works(&unused));
    return &engine_types[uring ? ENGINE_IO_URING : ENGINE_PSYNC];
}

static uint64_t auto_depth(const struct engine_type *engine, uint64_t block_bytes)
{
    return engine->asynchronous
               ? MIN(MAX(engine->auto_flight_bytes / block_bytes, engine->auto_depth_min),
                     engine->auto_depth_max)
               : 1;
}

static uint64_t bounce_depth(const struct options *options, const struct engine_type *host)
{
    const uint64_t block_bytes = options_block_bytes(options, false);
    if (host->asynchronous)
        return MAX(options->depth, auto_depth(host, block_bytes));
    if (options_read_percent(options) == 100 && block_bytes >= HUGE_BLOCK_BYTES &&
        options->threads >= CROWD_THREADS)
        return 1;
    return MAX(options->depth,
               options->scatter ? SCATTER_FLIGHT_BYTES / MAX(block_bytes, 4 * KIB) : 0);
}

static void resolve_bounce(struct job *job)
{
    struct options *options = &job->options;
    const struct engine_type *host = engine_find(job->asked.host_engine);
    host = host ? host : best_host_engine(job, false);
    options->host_engine = host->name;
    const uint64_t block_bytes = options_block_bytes(options, false);
    if (job->asked.depth == AUTO && !traced_depth(job))
        options->depth = bounce_depth(options, host);
    /* While one group is copied, the others keep the storage busy. A queue on a device needs more
     * of them, since a group waits for its slowest request. Small groups stay in the core's cache;
     * blocks too large for that go in pairs, since copies of 1 MiB leave the link a tenth idle. */
    const bool pairs = !host->asynchronous && block_bytes >= (options->scatter ? 64 * KIB : MIB);
    const uint64_t groups = host->asynchronous ? 8 : pairs ? 2 : 4;
    const uint64_t most_bytes = pairs ? 2 * MIB : MIB;
    if (job->asked.group_bytes == AUTO)
        options->group_bytes =
            MAX(MIN(options->depth / groups, most_bytes / block_bytes), 1) * block_bytes;
}

void resolve_set_engine(struct job *job, const struct engine_type *engine)
{
    struct options *options = &job->options;
    options->engine = engine->name;
    options->host_engine = job->asked.host_engine;
    options->group_bytes = job->asked.group_bytes;
    if (job->asked.depth == AUTO)
        options->depth = auto_depth(engine, options_block_bytes(options, false));
    if (traced_depth(job) && engine->asynchronous)
        options->depth = engine->route == ROUTE_CUFILE
                             ? MIN(traced_depth(job), TRACED_CUFILE_DEPTH_LIMIT)
                             : traced_depth(job);
    /* With several requests in flight cuFile needs a registration for each block, and a model's
     * pieces do not lie in blocks. */
    if (options->model)
        options->register_buffers = engine->route == ROUTE_CUFILE && options->depth > 1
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

/* A file's size follows from its name alone, so that every command finds the same. Every rank has
 * the sizes of rank 0, since with --shift it lays out one file and reads another. */
void resolve_file_sizes(struct job *job, struct arena *arena)
{
    const struct options *options = &job->options;
    uint64_t *sizes = arena_alloc(arena, job->files.count, sizeof *sizes);
    for (size_t i = 0; i < job->files.count; i++) {
        uint64_t state = 0;
        for (const char *at = basename(job_file_of_rank(job, i, 0, arena)); *at; at++)
            state = hash_pair(state, (uint8_t)*at);
        const double share =
            1 + (2 * random_share(&state) - 1) * (double)options->size_spread_percent / 100;
        sizes[i] = round_up((uint64_t)((double)options->size_bytes * share) + 1, 4 * KIB);
    }
    job->file_sizes = sizes;
}

const struct engine_type *resolve_peer_engine(const struct job *job,
                                              const struct gpu_inventory *inventory)
{
    const struct options *asked = &job->asked;
    const bool tunes_bounce =
        !is_auto(asked->host_engine) || asked->group_bytes != AUTO || asked->poll != POLL_OFF;
    if (tunes_bounce || inventory->cufile_problem.status != STATUS_OK ||
        (job->storage && job->storage->kind == STORAGE_MEMORY))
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

bool job_registers_each_block(const struct job *job)
{
    return job_engine(job)->route == ROUTE_CUFILE && job->options.depth > 1 &&
           job->options.register_buffers == TOGGLE_ON;
}

static uint32_t used_slots(const struct job *job, enum io_dir dir)
{
    const struct options *options = &job->options;
    const uint32_t depth = (uint32_t)options->depth, read_percent = options_read_percent(options);
    if (dir == IO_READ && options->model)
        return (uint32_t)MAX(howmany(job->script->resident_bytes, options->block_bytes), depth);
    if (dir == IO_READ && options->verify)
        return memory_is_on_gpu(options->memory) ? payload_checked_slots(depth) : depth;
    if (dir == IO_READ)
        return read_percent > 0 ? depth : 0;
    if (read_percent == 100 || options->fill == FILL_UNIQUE)
        return read_percent == 100 ? 0 : depth;
    const bool registers_each = job_registers_each_block(job);
    const uint64_t share_bytes =
        registers_each ? REGISTERED_POOL_BYTES
                       : MIN(MAX(WRITE_POOL_JOB_BYTES / options->threads, WRITE_POOL_MIN_BYTES),
                             WRITE_POOL_MAX_BYTES);
    const uint64_t pool_bytes =
        MIN(share_bytes,
            options->size_bytes == AUTO ? share_bytes : options->size_bytes * options->files);
    const uint64_t slots = MIN(howmany(pool_bytes, options_block_bytes(options, false)),
                               registers_each ? REGISTERED_POOL_SLOT_LIMIT : WRITE_POOL_SLOT_LIMIT);
    return (uint32_t)round_up(slots, depth);
}

uint32_t job_buffer_slots(const struct job *job, enum io_dir dir)
{
    return used_slots(job, dir) * (job->options.scatter ? 2 : 1);
}

static double host_memory_bytes(void)
{
    const double installed = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    char limit[32]; /* "max" where there is none */
    file_read_line(limit, sizeof limit, "/sys/fs/cgroup/memory.max");
    const double allowed = strtod(limit, NULL);
    return allowed > 0 ? MIN(allowed, installed) : installed;
}

static bool check_fits(double needed_bytes, double has_bytes, const char *what,
                       const struct gpu_info *gpu, const char *remedy, struct error *error)
{
    if (has_bytes == 0 || needed_bytes <= has_bytes)
        return true;
    error_set(error, STATUS_USAGE, "the buffers need %s of %s, and ",
              format_bytes(needed_bytes).text, what);
    if (gpu)
        error_append(error, "GPU %u", gpu->index);
    error_append(error, "%s has %s; %s", gpu ? "" : "this machine", format_bytes(has_bytes).text,
                 remedy);
    return false;
}

bool resolve_check_memory(const struct point *point, struct error *error)
{
    struct gpu_use {
        const struct gpu_info *gpu;
        double bytes, registered_bytes;
    } uses[GPU_LIMIT] = {0};
    double host_bytes = 0;
    const bool model = point_options(point)->model != NULL;
    const char *remedy = model
                             ? "a model stays in memory whole, so use more GPUs, or name one shard"
                             : "lower --depth, --bs or --threads";
    for (const struct job *job = point->jobs; job < point->jobs + point->job_count; job++) {
        const struct options *options = &job->options;
        const double block_bytes = job_does_io(job) ? options_block_bytes(options, false) : 0;
        const double bytes =
            block_bytes * (job_buffer_slots(job, IO_READ) + job_buffer_slots(job, IO_WRITE));
        if (job_engine(job)->route == ROUTE_BOUNCE)
            host_bytes += block_bytes * (double)(options->depth * options->threads);
        if (!memory_is_on_gpu(options->memory))
            host_bytes += bytes * (double)options->threads;
        for (size_t i = 0; memory_is_on_gpu(options->memory) && i < options->threads; i++) {
            struct gpu_use *use = &uses[job->workers[i].gpu->index % GPU_LIMIT];
            use->gpu = job->workers[i].gpu;
            use->bytes += bytes;
            if (job_engine(job)->route == ROUTE_CUFILE && options->register_buffers == TOGGLE_ON)
                use->registered_bytes += bytes;
        }
    }
    for (const struct gpu_use *use = uses; use < uses + GPU_LIMIT; use++) {
        const struct gpu_info *gpu = use->gpu;
        if (gpu && !(check_fits(use->bytes,
                                (double)(gpu->free_bytes ? gpu->free_bytes : gpu->memory_bytes),
                                "free GPU memory", gpu, remedy, error) &&
                     check_fits(use->registered_bytes, (double)gpu->bar1_bytes, "BAR1", gpu,
                                model ? "use --register off"
                                      : "lower --depth, --bs or --threads, or use --register off",
                                error)))
            return false;
    }
    return check_fits(host_bytes, host_memory_bytes(), "host memory", NULL, remedy, error);
}

bool resolve_check_pinning(const struct point *point, uint32_t host_ranks, struct error *error)
{
    json_t *sizes = json_object(); /* by path, since jobs may share a file's pages */
    double bytes = 0;
    for (const struct job *job = point->jobs; job < point->jobs + point->job_count; job++) {
        double open_bytes = 0, largest_bytes = 0;
        for (size_t i = 0; job_engine(job)->route == ROUTE_MAPPED && i < job->files.count; i++) {
            const struct byte_range range = job_file_range(job, i);
            const double size_bytes = (double)(range.end - range.start),
                         known_bytes = json_real_value(json_object_get(sizes, job->files.items[i]));
            json_object_set_new_nocheck(sizes, job->files.items[i],
                                        json_real(MAX(size_bytes, known_bytes)));
            open_bytes += MAX(size_bytes - known_bytes, 0);
            largest_bytes = MAX(largest_bytes, size_bytes);
        }
        if (job->options.open == OPEN_EACH)
            open_bytes = MIN(open_bytes, largest_bytes * (double)job->options.threads);
        bytes += open_bytes * (job_has_rank_files(job) ? host_ranks : 1);
    }
    json_decref(sizes);
    return bytes <= host_memory_bytes() * PINNABLE_PERCENT / 100 ||
           fail(error, STATUS_USAGE,
                "mapped would pin %s of files, which is over %d%% of this machine's %s of memory; "
                "lower --size, or use --engine bounce",
                format_bytes(bytes).text, PINNABLE_PERCENT, format_bytes(host_memory_bytes()).text);
}
