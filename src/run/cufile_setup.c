#include "run/cufile_setup.h"

#include "base/text.h"
#include "gpu/cufile_settings.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define SLAB_SIZES "properties.posix_pool_slab_size_kb"
#define SLAB_COUNTS "properties.posix_pool_slab_count"
#define BATCH_ENTRY_LIMIT_BYTES (16 * MIB)
enum { DEFAULT_BATCH_SIZE = 128, QUOTED_LINES = 4 };

bool point_uses_cufile(const struct point *point)
{
    for (size_t i = 0; i < point->job_count; i++)
        if (job_engine(&point->jobs[i])->route == ROUTE_CUFILE)
            return true;
    return false;
}

static bool check_batch(const struct options *options, const json_t *config, struct error *error)
{
    const json_t *set = cufile_config_get(config, "properties.io_batchsize");
    const uint64_t limit =
        json_is_integer(set) ? (uint64_t)json_integer_value(set) : DEFAULT_BATCH_SIZE;
    if (options->depth > limit)
        return fail(error, STATUS_USAGE,
                    "--depth %" PRIu64 ": a cuFile batch holds %" PRIu64
                    " entries; raise --threads instead, or the limit "
                    "with --cufile io_batchsize=N, up to 256",
                    options->depth, limit);
    if (options_block_bytes(options, false) > BATCH_ENTRY_LIMIT_BYTES)
        return fail(error, STATUS_USAGE,
                    "--bs: cuFile does not take batch entries over 16 MiB peer to peer; lower it, "
                    "or use gds or gds-stream");
    return true;
}

/* Batch entries that can be in flight at once with a size above `low` and up to `high`. */
static uint64_t entries_in_class(const struct point *point, uint64_t low_bytes, uint64_t high_bytes)
{
    uint64_t entries = 0;
    for (const struct job *job = point->jobs; job < point->jobs + point->job_count; job++)
        if (job_engine(job)->batched && options_block_bytes(&job->options, false) > low_bytes &&
            options_block_bytes(&job->options, true) <= high_bytes)
            entries += job->options.depth * job->options.threads;
    return entries;
}

static bool user_sets(const struct point *point, const char *key)
{
    const struct text_list *settings = &point_options(point)->cufile;
    for (size_t i = 0; i < settings->count; i++)
        if (starts_with(settings->items[i], key))
            return true;
    return false;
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

json_t *cufile_setup_config(const struct point *point, struct error *error)
{
    json_t *config = cufile_config_load(sysroot(), error);
    if (!config)
        return NULL;
    const struct text_list *settings = &point_options(point)->cufile;
    for (size_t i = 0; i < settings->count; i++)
        cufile_config_apply(config, settings->items[i]);
    bool ok = true, batches = false;
    for (const struct job *job = point->jobs; ok && job < point->jobs + point->job_count; job++) {
        ok = !job_engine(job)->batched || check_batch(&job->options, config, error);
        batches |= job_engine(job)->batched;
    }
    if (ok && (!batches || fit_posix_pool(point, config, error)))
        return config;
    json_decref(config);
    return NULL;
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

void cufile_setup_quote_log(int log_fd, int64_t start, struct error *error)
{
    char log[64 * KIB], *rest = log;
    const ssize_t length = pread(log_fd, log, sizeof log - 1, start);
    log[length < 0 ? 0 : length] = '\0';
    int quoted = 0;
    for (char *line; quoted < QUOTED_LINES && (line = strsep(&rest, "\n"));) {
        char *text = strstr(line, " ERROR ");
        text = text ? trim(text + strlen(" ERROR ")) : NULL;
        if (text && !strstr(error->text, text)) {
            error_append(error, "\n  cufile.log: %.200s", text);
            quoted++;
        }
    }
}
