#include "plan/rules.h"

#include <inttypes.h>
#include <string.h>

static bool check_target(const struct options *options, const struct engine_type *engine,
                         struct error *error)
{
    if (!options->file && !options->dir && !options->model &&
        !(engine && engine->route == ROUTE_NONE))
        return fail(error, STATUS_USAGE, "no target; name one with --file PATH or --dir PATH");
    if (options->file && (options->files > 1 || options->file_name))
        return fail(error, STATUS_USAGE, "--files and --file-name go with --dir, not with --file");
    if (options->file_name && options->files > 1 && !strstr(options->file_name, "{file}"))
        return fail(error, STATUS_USAGE, "with several --files, --file-name must hold {file}");
    if (options->files * options->threads > FILE_LIMIT)
        return fail(error, STATUS_USAGE, "--files times --threads is over the limit of %d",
                    FILE_LIMIT);
    return true;
}

/* The first option that is set, among those that say which requests to make; or NULL. */
static const char *shaping_option(const struct options *options)
{
    return options->file                        ? "file"
           : options->offset_bytes              ? "offset"
           : options->offset_step_bytes         ? "offset-step"
           : options->files > 1                 ? "files"
           : options->file_name                 ? "file-name"
           : options->size_spread_percent       ? "size-spread"
           : options->open == OPEN_EACH         ? "open"
           : options_go_by_file(options)        ? "file-order"
           : options->rw != RW_READ             ? "rw"
           : options->bs_mix.count              ? "bs-mix"
           : options->zipf_factor               ? "zipf"
           : options->shift                     ? "shift"
           : options->data_format != DATA_GPUIO ? "data-format"
                                                : NULL;
}

static bool check_script(const struct options *options, const struct engine_type *engine,
                         struct error *error)
{
    const char *own = options->model ? "--model" : "a replay";
    if (options->model && options->replay)
        return fail(error, STATUS_USAGE, "--model and --replay are two workloads; give each a job");
    if (shaping_option(options))
        return fail(error, STATUS_USAGE,
                    "--%s does not go with %s, which has its own files and requests%s",
                    shaping_option(options), own,
                    !options->file   ? ""
                    : options->model ? "; name the file with --model"
                                     : "; use --dir");
    if (engine && engine->route == ROUTE_NONE)
        return fail(error, STATUS_USAGE, "%s needs an engine that moves data, not null", own);
    if (options->model && options->scatter)
        return fail(error, STATUS_USAGE, "--scatter: a model's tensors have their own places");
    if (options->replay && (options_have_rate(options) || options_think(options)))
        return fail(error, STATUS_USAGE, "a replay has its own pace; use --speed or --flat-out");
    if (!options->dir && (options->replay || options_invent_model(options)))
        return fail(error, STATUS_USAGE, "%s needs --dir PATH for its files%s",
                    options->replay ? own : "a synthetic model",
                    options->replay ? "" : "; or name a real one with --model PATH");
    if (options->size_bytes != AUTO && options->model && !options_invent_model(options))
        return fail(error, STATUS_USAGE, "--model %s is read whole; leave out --size",
                    options->model);
    if (options->dir && options->model && !options_invent_model(options))
        return fail(error, STATUS_USAGE, "--model %s is read where it is; leave out --dir",
                    options->model);
    return true;
}

static bool check_workload(const struct options *options, struct error *error)
{
    const bool by_file = options_go_by_file(options);
    if (by_file && !options->dir)
        return fail(error, STATUS_USAGE, "--open each, --file-order and --size-spread need --dir");
    if (options->open == OPEN_EACH && strcmp(options->engine, "null") == 0)
        return fail(error, STATUS_USAGE, "--open each: the null engine opens no file");
    if (options->size_spread_percent && (options->size_bytes == AUTO || options->offset_step_bytes))
        return fail(error, STATUS_USAGE,
                    "--size-spread needs --size, the mean, and no --offset-step");
    if (options->zipf_factor && !by_file && (!rw_is_random(options->rw) || options->bs_mix.count))
        return fail(error, STATUS_USAGE,
                    "--zipf skews random blocks of one size, or files; use --rw randread and --bs, "
                    "or --file-order random");
    if (options->ranges == RANGES_STRIDED && options->bs_mix.count && !by_file)
        return fail(error, STATUS_USAGE, "--ranges strided needs one block size, not --bs-mix");
    if (options_think(options) && options_have_rate(options))
        return fail(error, STATUS_USAGE,
                    "--think and --compute wait for the last request, and a rate does not; use one "
                    "or the other");
    return true;
}

static bool check_engine(const struct options *options, const struct engine_type *engine,
                         struct error *error)
{
    if (!engine->asynchronous && options->depth != AUTO && options->depth > 1)
        return fail(error, STATUS_USAGE,
                    "--depth %" PRIu64 ": %s is synchronous, with one request in flight a thread; "
                    "raise --threads, or use %s",
                    options->depth, engine->name,
                    engine->route == ROUTE_CUFILE ? "gds-batch or gds-stream" : "io_uring");
    if (engine->route == ROUTE_NONE && options->verify)
        return fail(error, STATUS_USAGE, "--verify: the null engine moves no data to check");
    if (!engine_uses_gpu(engine) && memory_is_on_gpu(options->memory))
        return fail(error, STATUS_USAGE, "--memory: %s cannot reach GPU memory; use bounce or gds",
                    engine->name);
    if (engine_uses_gpu(engine) && engine->route != ROUTE_CUFILE &&
        options->memory != MEMORY_AUTO && !memory_is_on_gpu(options->memory))
        return fail(error, STATUS_USAGE, "--memory: %s ends in GPU memory; use device or vmm",
                    engine->name);
    if (engine->route == ROUTE_MAPPED && options_read_percent(options) < 100)
        return fail(error, STATUS_USAGE, "mapped only reads; for a load that writes, use bounce");
    if (engine->route == ROUTE_MAPPED && options->direct == TOGGLE_ON)
        return fail(error, STATUS_USAGE,
                    "--direct on: mapped reads from the page cache; use bounce");
    const bool uring =
        engine == &engine_types[ENGINE_IO_URING] ||
        (engine->route == ROUTE_BOUNCE && strcmp(options->host_engine, "psync") != 0);
    if (options->poll != POLL_OFF && !uring)
        return fail(error, STATUS_USAGE, "--poll needs io_uring, as the engine or under bounce");
    if (options->poll == POLL_IO && options->direct == TOGGLE_OFF)
        return fail(error, STATUS_USAGE, "--poll io needs O_DIRECT; add --direct on");
    return true;
}

bool point_check_rules(const struct point *point, struct error *error)
{
    uint64_t workers = 0;
    for (size_t i = 0; i < point->job_count; i++) {
        const struct options *options = &point->jobs[i].options;
        const struct engine_type *engine = engine_find(options->engine);
        if (((options->model || options->replay) &&
             !check_script(&point->jobs[i].asked, engine, error)) ||
            !check_target(options, engine, error) || !check_workload(options, error) ||
            (engine && !check_engine(options, engine, error))) {
            if (point->job_count > 1)
                error_prefix(error, "job %s", point->jobs[i].name);
            return false;
        }
        workers += options->threads;
    }
    if (workers > WORKER_LIMIT)
        return fail(error, STATUS_USAGE, "%" PRIu64 " threads at once are over the limit of %d",
                    workers, WORKER_LIMIT);
    const struct options *options = point_options(point);
    if (options->require == REQUIRE_P2P && options->observe_path == TOGGLE_OFF)
        return fail(error, STATUS_USAGE, "--require p2p cannot be checked with --observe-path off");
    return true;
}
