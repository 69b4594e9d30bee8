#include "run/footprint.h"

#include "base/arith.h"
#include "base/file.h"
#include "engines/sliced.h"
#include "plan/files.h"
#include "run/bounce_defaults.h"
#include "run/payload.h"

#include <stdlib.h>
#include <unistd.h>

/* Data that is filled once repeats after a worker's write slots, which hold this much together. */
#define WRITE_POOL_JOB_BYTES (128 * MIB)
#define WRITE_POOL_MAX_BYTES (32 * MIB)
#define WRITE_POOL_MIN_BYTES MIB
enum { WRITE_POOL_SLOT_LIMIT = 65536 };
/* Where each slot is registered with cuFile, at several milliseconds each. */
#define REGISTERED_POOL_BYTES (256 * KIB)
enum { REGISTERED_POOL_SLOT_LIMIT = 64 };
/* What is pinned cannot be reclaimed, so more would invite the OOM killer. */
enum { PINNABLE_PERCENT = 80 };

bool job_registers_each_block(const struct job *job)
{
    return job_engine(job)->route == ROUTE_CUFILE && job->options.depth > 1 &&
           job->options.register_buffers == TOGGLE_ON;
}

uint32_t job_used_slots(const struct job *job, enum io_dir dir)
{
    const struct options *options = &job->options;
    const uint32_t depth = (uint32_t)options->depth, read_percent = options_read_percent(options);
    if (dir == IO_READ && options->model)
        return (uint32_t)MAX(div_round_up(job->script->resident_bytes, options->block_bytes),
                             depth);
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
    const uint64_t slots = MIN(div_round_up(pool_bytes, options_block_bytes(options, false)),
                               registers_each ? REGISTERED_POOL_SLOT_LIMIT : WRITE_POOL_SLOT_LIMIT);
    return (uint32_t)round_up(slots, depth);
}

uint32_t job_buffer_slots(const struct job *job, enum io_dir dir)
{
    return job_used_slots(job, dir) * (job->options.scatter ? 2 : 1);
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

bool footprint_check_buffers(const struct point *point, struct error *error)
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
        if (bounce_slice_bytes(job))
            host_bytes += (double)(options->threads * SLICES_IN_FLIGHT * bounce_slice_bytes(job));
        else if (job_engine(job)->route == ROUTE_BOUNCE)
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

bool footprint_check_pinning(const struct point *point, uint32_t host_ranks, struct error *error)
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
