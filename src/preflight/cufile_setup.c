#include "preflight/cufile_setup.h"

#include "base/arith.h"
#include "base/text.h"
#include "gpu/cufile_settings.h"
#include "preflight/footprint.h"
#include "summary/totals.h"
#include "topo/sysfs.h"

#include <inttypes.h>
#include <string.h>

#define SLAB_SIZES "properties.posix_pool_slab_size_kb"
#define SLAB_COUNTS "properties.posix_pool_slab_count"
#define GPU_PAGE_BYTES (64 * KIB)
/* The most that max_direct_io_size_kb and per_buffer_cache_size_kb may be. */
#define LARGEST_BUFFER_BYTES (16 * MIB)

/* How the versions treat a batch entry that is larger than a bounce buffer. Up to 1.14 that limits
 * only unregistered memory. In 1.15 a registered entry goes through POSIX, and an unregistered one
 * overruns the buffer. From 1.16 any size is taken, and from 1.18 it is sure to stay peer to peer.
 */
enum { FIRST_TO_LIMIT_REGISTERED = 1150, FIRST_TO_TAKE_ANY_ENTRY = 1160, FIRST_UNLIMITED = 1180 };

/* A number in cufile.json, and the least that any version takes it to be if it is not there. */
struct limit {
    const char *key;
    uint64_t otherwise;
};

static const struct limit batch_size = {"properties.io_batchsize", 128};
static const struct limit direct_io_kib = {"properties.max_direct_io_size_kb", 1024};
static const struct limit buffer_kib = {"properties.per_buffer_cache_size_kb", 1024};
static const struct limit cache_kib = {"properties.max_device_cache_size_kb", 131072};
static const struct limit pinned_kib = {"properties.max_device_pinned_mem_size_kb", 33554432};

bool point_uses_cufile(const struct point *point)
{
    for (size_t i = 0; i < point->job_count; i++)
        if (job_engine_has(&point->jobs[i], ENGINE_CUFILE))
            return true;
    return false;
}

static bool user_sets(const struct point *point, const char *key)
{
    const struct text_list *settings = &point_options(point)->cufile;
    for (size_t i = 0; i < settings->count; i++)
        if (starts_with(settings->items[i], key))
            return true;
    return false;
}

static uint64_t value_of(const json_t *config, struct limit limit)
{
    const json_t *set = cufile_config_get(config, limit.key);
    return json_is_integer(set) ? (uint64_t)json_integer_value(set) : limit.otherwise;
}

/* False if it stays lower, because --cufile says so. */
static bool raise_to(const struct point *point, json_t *config, struct limit limit, uint64_t least)
{
    if (value_of(config, limit) >= least)
        return true;
    if (user_sets(point, limit.key))
        return false;
    cufile_config_set(config, limit.key, json_count(least));
    return true;
}

static bool refuse_entry(uint64_t entry_bytes, struct limit limit, struct error *error)
{
    return fail(error, STATUS_USAGE,
                "this libcufile cannot take a batch entry of %s with so low a %s; raise that, or "
                "leave it to gpuio",
                format_bytes((double)entry_bytes).text, strchr(limit.key, '.') + 1);
}

/* The library keeps buffers of 1 MiB unless its cache holds one for each entry of a batch, and
 * from 1.15 it does not open if they are larger than a direct transfer may be. */
static bool fit_bounce_buffers(const struct point *point, json_t *config, uint64_t needed_bytes)
{
    const uint64_t kib = MIN(round_up(needed_bytes, GPU_PAGE_BYTES), LARGEST_BUFFER_BYTES) / KIB;
    if (value_of(config, buffer_kib) >= kib)
        return true;
    return !user_sets(point, buffer_kib.key) && raise_to(point, config, direct_io_kib, kib) &&
           raise_to(point, config, cache_kib, kib * value_of(config, batch_size)) &&
           raise_to(point, config, buffer_kib, kib);
}

static bool fit_entry(const struct point *point, const struct job *job, int version, json_t *config,
                      struct error *error)
{
    const uint64_t bytes = options_block_bytes(&job->options, false);
    const bool registered = job->options.register_buffers == TOGGLE_ON;
    if (version < FIRST_TO_TAKE_ANY_ENTRY && bytes > LARGEST_BUFFER_BYTES)
        return fail(error, STATUS_USAGE,
                    "--bs: libcufile before 1.16 does not take batch entries over 16 MiB peer to "
                    "peer; lower it, or use gds or gds-stream");
    if (registered && version < FIRST_TO_LIMIT_REGISTERED)
        return raise_to(point, config, direct_io_kib, round_up(bytes, 4 * KIB) / KIB) ||
               refuse_entry(bytes, direct_io_kib, error);
    /* Compatibility mode has no use for bounce buffers in GPU memory. */
    if (!sysfs_exists("/proc/driver/nvidia-fs") && !cufile_config_enables_p2pdma(config))
        return true;
    return fit_bounce_buffers(point, config, bytes + (registered ? GPU_PAGE_BYTES : 0)) ||
           registered || version >= FIRST_TO_TAKE_ANY_ENTRY ||
           refuse_entry(bytes, buffer_kib, error);
}

static bool fit_batch(const struct point *point, const struct job *job, int version, json_t *config,
                      struct error *error)
{
    if (job->options.depth > value_of(config, batch_size))
        return fail(error, STATUS_USAGE,
                    "--depth %" PRIu64 ": a cuFile batch holds %" PRIu64
                    " entries; raise --threads instead, or the limit "
                    "with --cufile io_batchsize=N, up to 256",
                    job->options.depth, value_of(config, batch_size));
    return !version || version >= FIRST_UNLIMITED || fit_entry(point, job, version, config, error);
}

/* A registration pins whole GPU pages, and the library's own cache on each GPU counts too. */
static void fit_pinned_memory(const struct point *point, json_t *config)
{
    uint64_t bytes = 0;
    for (const struct job *job = point->jobs; job < point->jobs + point->job_count; job++) {
        if (!job_engine_has(job, ENGINE_CUFILE) || job->options.register_buffers != TOGGLE_ON)
            continue;
        const uint64_t slots = job_buffer_slots(job, OP_READ) + job_buffer_slots(job, OP_WRITE);
        const uint64_t pieces =
            job->options.depth > 1 || job_engine_has(job, ENGINE_BATCHES) ? slots : 1;
        bytes += job->options.threads *
                 (slots * options_block_bytes(&job->options, false) + pieces * 2 * GPU_PAGE_BYTES);
    }
    const struct gpu_info *gpus[GPU_LIMIT];
    if (bytes)
        raise_to(point, config, pinned_kib,
                 round_up(bytes, GPU_PAGE_BYTES) / KIB +
                     point_gpus(point, gpus) * value_of(config, cache_kib));
}

/* Without the statistics calls, the counters can be had only from the log, as the library closes.
 */
static void ask_for_report(const struct point *point, json_t *config)
{
    const char *level = json_text_at(config, "logging/level");
    cufile_config_set(config, "profile.cufile_stats", json_integer(3));
    if (!user_sets(point, "logging.level") && !names_equal(level, "DEBUG") &&
        !names_equal(level, "TRACE"))
        cufile_config_set(config, "logging.level", json_string("INFO"));
}

/* Batch entries that can be in flight at once with a size above `low` and up to `high`. */
static uint64_t entries_in_class(const struct point *point, uint64_t low_bytes, uint64_t high_bytes)
{
    uint64_t entries = 0;
    for (const struct job *job = point->jobs; job < point->jobs + point->job_count; job++)
        if (job_engine_has(job, ENGINE_BATCHES) &&
            options_block_bytes(&job->options, false) > low_bytes &&
            options_block_bytes(&job->options, true) <= high_bytes)
            entries += job->options.depth * job->options.threads;
    return entries;
}

/* In compatibility mode each entry holds a slab of the pool, and a submit that finds none hangs. */
static bool fit_posix_pool(const struct point *point, json_t *config, struct error *error)
{
    if (!json_is_array(cufile_config_get(config, SLAB_SIZES)))
        cufile_config_set(config, SLAB_SIZES, json_pack("[iii]", 4, 1024, 16384));
    if (!json_is_array(cufile_config_get(config, SLAB_COUNTS)))
        cufile_config_set(config, SLAB_COUNTS, json_pack("[iii]", 128, 64, 32));
    const json_t *size = NULL;
    size_t i = 0;
    uint64_t low_bytes = 0;
    json_array_foreach(cufile_config_get(config, SLAB_SIZES), i, size) {
        json_t *count = json_array_get(cufile_config_get(config, SLAB_COUNTS), i);
        const uint64_t high_bytes = (uint64_t)json_integer_value(size) * KIB;
        const uint64_t needed = entries_in_class(point, low_bytes, high_bytes);
        low_bytes = high_bytes;
        if (needed <= (uint64_t)json_integer_value(count))
            continue;
        if (user_sets(point, SLAB_COUNTS) || json_integer_set(count, (json_int_t)needed) != 0)
            return fail(error, STATUS_USAGE,
                        "%" PRIu64 " batch entries of up to %s would hang cuFile, whose "
                        "posix_pool_slab_count gives %lld; "
                        "raise it, or leave it to gpuio",
                        needed, format_bytes((double)high_bytes).text, json_integer_value(count));
    }
    return true;
}

json_t *cufile_setup_config(const struct point *point, const struct gpu_inventory *inventory,
                            struct error *error)
{
    json_t *config = cufile_config_load(sysroot(), error);
    if (!config)
        return NULL;
    const struct options *options = point_options(point);
    for (size_t i = 0; i < options->cufile.count; i++)
        cufile_config_apply(config, options->cufile.items[i]);
    const int version = inventory ? inventory->cufile_version : 0;
    if (version < CUFILE_FIRST_STATS_CALLS && options->observe_path == TOGGLE_ON)
        ask_for_report(point, config);
    bool ok = true, batches = false;
    for (const struct job *job = point->jobs; ok && job < point->jobs + point->job_count; job++) {
        ok = !job_engine_has(job, ENGINE_BATCHES) || fit_batch(point, job, version, config, error);
        batches |= job_engine_has(job, ENGINE_BATCHES);
    }
    fit_pinned_memory(point, config);
    if (ok && (!batches || fit_posix_pool(point, config, error)))
        return config;
    json_decref(config);
    return NULL;
}

bool cufile_setup_routes_dynamically(const json_t *config)
{
    return json_is_true(cufile_config_get(config, "properties.rdma_dynamic_routing"));
}

json_t *cufile_setup_settings(const json_t *config, const char *reported)
{
    json_t *settings = json_object(), *live = json_loads(reported, 0, NULL);
    for (size_t i = 0; i < cufile_key_count; i++) {
        json_t *value = json_object_get(live, cufile_keys[i].name);
        value = value ? value : cufile_config_get(config, cufile_keys[i].name);
        if (value)
            json_object_set(settings, cufile_keys[i].name, value);
    }
    json_decref(live);
    return settings;
}
