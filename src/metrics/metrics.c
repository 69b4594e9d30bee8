#include "metrics/metrics.h"

#include "base/median.h"
#include "base/text.h"
#include "result/result.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct figure_name {
    const char *name, *path;
    enum figure_unit unit;
};

static const struct figure_name direction_figures[] = {
    {"bw", "bytes_per_second", UNIT_RATE},
    {"iops", "iops", UNIT_COUNT},
    {"bytes", "bytes", UNIT_BYTES},
    {"ops", "ops", UNIT_COUNT},
    {"min", "latency_ns/min", UNIT_NS},
    {"mean", "latency_ns/mean", UNIT_NS},
    {"p50", "latency_ns/p50", UNIT_NS},
    {"p90", "latency_ns/p90", UNIT_NS},
    {"p99", "latency_ns/p99", UNIT_NS},
    {"p99.9", "latency_ns/p99.9", UNIT_NS},
    {"max", "latency_ns/max", UNIT_NS},
    {"durable", "durable_bytes_per_second", UNIT_RATE},
    {"durable_bytes", "durable_bytes", UNIT_BYTES},
    {"service.mean", "service_ns/mean", UNIT_NS},
    {"service.p50", "service_ns/p50", UNIT_NS},
    {"service.p99", "service_ns/p99", UNIT_NS},
    {"seconds", "seconds", UNIT_SECONDS},
    {NULL, NULL, UNIT_PLAIN},
};
static const struct figure_name run_figures[] = {
    {"seconds", "seconds", UNIT_SECONDS},
    {"sync", "sync_seconds", UNIT_SECONDS},
    {"setup", "setup_seconds", UNIT_SECONDS},
    {"finish", "finish_seconds", UNIT_SECONDS},
    {"durable", "durable_seconds", UNIT_SECONDS},
    {"busy", "gpu_busy", UNIT_PLAIN},
    {"depth", "depth/reached", UNIT_PLAIN},
    {"cpu", "cpu/cores", UNIT_PLAIN},
    {"gib_per_cpu_second", "efficiency/gib_per_cpu_second", UNIT_PLAIN},
    {"gib_per_joule", "efficiency/gib_per_joule", UNIT_PLAIN},
    {"link", "link/share", UNIT_PLAIN},
    {"verified", "verified_bytes", UNIT_BYTES},
    {"compat", "path/shares/compat", UNIT_PLAIN},
    {"unaligned", "path/shares/unaligned", UNIT_PLAIN},
    {"rerouted", "path/shares/rerouted", UNIT_PLAIN},
    {NULL, NULL, UNIT_PLAIN},
};

static bool is_path(const char *name, const char *path)
{
    for (; *name && *name == (*path == '/' ? '.' : *path); name++)
        path++;
    return !*name && !*path;
}

/* read.bw, write.p99, cpu.cores, or a path in the result such as read.latency_ns.p99. */
static bool figure_find(const char *name, struct figure *figure, struct error *error)
{
    static const char *const timed[] = {"read.", "write.", "transaction.",
                                        "open.", "close.", "fsync."};
    size_t prefix = 0;
    for (size_t i = 0; i < COUNT_OF(timed); i++)
        prefix = starts_with(name, timed[i]) ? strlen(timed[i]) : prefix;
    for (const struct figure_name *row = prefix ? direction_figures : run_figures; row->name;
         row++) {
        if (strcmp(name + prefix, row->name) == 0 || is_path(name + prefix, row->path)) {
            snprintf(figure->path, sizeof figure->path, "%.*s%s", (int)prefix, name, row->path);
            if (prefix)
                figure->path[prefix - 1] = '/';
            figure->unit = row->unit;
            return true;
        }
    }
    error_set(
        error, STATUS_USAGE,
        "'%s' is not a figure; use read., write., transaction., open., close. or fsync. and one of",
        name);
    for (const struct figure_name *row = direction_figures; row->name; row++)
        error_append(error, " %s", row->name);
    error_append(error, ", or one of");
    for (const struct figure_name *row = run_figures; row->name; row++)
        error_append(error, " %s", row->name);
    return false;
}

struct short_text figure_format(enum figure_unit unit, double value)
{
    switch (unit) {
    case UNIT_RATE:
        return format_rate(value);
    case UNIT_BYTES:
        return format_bytes(value);
    case UNIT_NS:
        return format_ns(value);
    case UNIT_SECONDS:
        return format_ns(value * (double)NS_PER_SECOND);
    default:
        return format_count(value);
    }
}

const char *figure_elapsed_key(const json_t *point, const json_t *run)
{
    const json_t *options = json_at(first_job(point), "options");
    if (!json_is_number(json_at(run, "finish_seconds")))
        return NULL;
    if (*json_text_at(options, "model"))
        return "finish_seconds";
    if (!json_is_true(json_at(options, "elapsed")) && !*json_text_at(options, "replay"))
        return NULL;
    if (json_is_number(json_at(run, "durable_seconds")))
        return "durable_seconds";
    /* mapped reads the storage as it pins the files, in the set-up unless they are opened later. */
    const bool read_in_setup = json_is_object(json_at(run, "registration")) &&
                               strcmp(json_text_at(options, "open"), "each") != 0;
    return read_in_setup ? "finish_seconds" : "seconds";
}

double figure_elapsed_ns(const json_t *point, const json_t *run)
{
    const char *key = figure_elapsed_key(point, run);
    return key ? json_number_at(run, key) * (double)NS_PER_SECOND : NAN;
}

double figure_median(const json_t *point, const char *group, size_t index, const char *path)
{
    const json_t *runs = json_at(point, "runs"), *run = NULL;
    double *values = xcalloc(json_array_size(runs), sizeof *values);
    size_t i = 0, count = 0;
    json_array_foreach(runs, i, run)
        if (result_outcome(run) == OUTCOME_OK)
            values[count++] =
                json_number_at(group ? json_array_get(json_at(run, group), index) : run, path);
    const double middle = median(values, count);
    free(values);
    return middle;
}

static const json_t *measured_reads(const json_t *run)
{
    return json_is_true(json_at(run, "read/readback")) ? NULL : json_at(run, "read");
}

/* An entry of a series, or an imported run, may not tell the time of each direction. */
static double joint_rate(const json_t *run, const char *key)
{
    const json_t *reads = measured_reads(run), *writes = json_at(run, "write");
    const double read = json_number_at(reads, key), write = json_number_at(writes, key);
    if (isnan(read) || isnan(write))
        return isnan(read) ? write : read;
    const double read_seconds = json_number_at(reads, "seconds"),
                 write_seconds = json_number_at(writes, "seconds");
    if (!(read_seconds > 0 && write_seconds > 0) || read_seconds == write_seconds)
        return read + write;
    return (read * read_seconds + write * write_seconds) / fmax(read_seconds, write_seconds);
}

double run_throughput(const json_t *run)
{
    return joint_rate(run, "bytes_per_second");
}

double run_iops(const json_t *run)
{
    return joint_rate(run, "iops");
}

double run_io_seconds(const json_t *run)
{
    return fmax(json_number_at(measured_reads(run), "seconds"),
                json_number_at(run, "write/seconds"));
}

double run_bytes(const json_t *run)
{
    return json_number_value(json_at(measured_reads(run), "bytes")) +
           json_number_value(json_at(run, "write/bytes"));
}

static bool parse_bound(char *text, enum figure_unit unit, double *bound, struct error *error)
{
    char *end = NULL;
    *bound = strtod(text, &end);
    const bool number = isdigit((unsigned char)*text), plain = number && !*end;
    if (unit == UNIT_PLAIN && number && strcmp(end, "%") == 0) {
        *bound /= 100;
        return true;
    }
    if (unit == UNIT_PLAIN)
        return plain || fail(error, STATUS_USAGE, "'%s' is not a number", text);
    if (unit == UNIT_NS && plain && *bound > 0) /* seconds, as elsewhere, would pass any run */
        return fail(error, STATUS_USAGE, "the latency '%s' needs a unit, such as us or ms", text);
    char *per_second = unit == UNIT_RATE ? strstr(text, "/s") : NULL;
    if (per_second && !per_second[2])
        *per_second = '\0';
    uint64_t whole = 0;
    const bool ok = unit == UNIT_COUNT                        ? parse_count(text, &whole, error)
                    : unit == UNIT_RATE || unit == UNIT_BYTES ? parse_size(text, &whole, error)
                                                              : parse_duration(text, &whole, error);
    *bound = (double)whole / (unit == UNIT_SECONDS ? (double)NS_PER_SECOND : 1);
    return ok;
}

/* Takes each.job., each.gpu., each.host., job.NAME. or gpu.INDEX. off the front. */
static char *take_scope(char *name, struct expectation *expectation)
{
    if (starts_with(name, "each.host.")) {
        expectation->group = "hosts";
        return name + strlen("each.host.");
    }
    const bool each = starts_with(name, "each.");
    char *scope = each ? name + strlen("each.") : name;
    if (!starts_with(scope, "job.") && !starts_with(scope, "gpu."))
        return name;
    expectation->group = *scope == 'j' ? "jobs" : "gpus";
    char *member = scope + strlen("job.");
    if (each)
        return member;
    /* A job's name may hold dots, so it ends where a figure's name begins. */
    struct error unused;
    for (char *dot = strchr(member, '.'); dot; dot = strchr(dot + 1, '.')) {
        if (figure_find(dot + 1, &expectation->figure, &unused)) {
            snprintf(expectation->member, sizeof expectation->member, "%.*s", (int)(dot - member),
                     member);
            return dot + 1;
        }
    }
    return name;
}

bool expectation_parse(const char *text, struct expectation *expectation, struct error *error)
{
    static const char *const signs[] = {">=", "<=", "==", ">", "<"};
    *expectation = (struct expectation){0};
    char copy[256];
    snprintf(copy, sizeof copy, "%s", text);
    char *sign = copy + strcspn(copy, "<>=");
    size_t kind = 0;
    while (kind < COUNT_OF(signs) && !starts_with(sign, signs[kind]))
        kind++;
    if (kind == COUNT_OF(signs))
        return fail(error, STATUS_USAGE,
                    "'%s' has no <, <=, >, >= or ==; quote it from the shell, as in "
                    "--expect 'read.p99<2ms'",
                    text);
    expectation->comparison = (enum comparison)kind;
    char *bound = trim(sign + strlen(signs[kind]));
    *sign = '\0';
    return figure_find(take_scope(trim(copy), expectation), &expectation->figure, error) &&
           parse_bound(bound, expectation->figure.unit, &expectation->bound, error);
}

bool expectation_holds(const struct expectation *expectation, double value)
{
    switch (expectation->comparison) {
    case IS_AT_LEAST:
        return value >= expectation->bound;
    case IS_AT_MOST:
        return value <= expectation->bound;
    case IS_ABOVE:
        return value > expectation->bound;
    case IS_BELOW:
        return value < expectation->bound;
    default:
        return value == expectation->bound;
    }
}
