#include "report/fio_output.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "metrics/metrics.h"
#include "result/result.h"

#include <errno.h>
#include <math.h>
#include <string.h>

/* fio's tooling does arithmetic on every key, so what did not happen is 0 here, as in fio. */
static double metric_or_zero(const json_t *holder, enum metric metric)
{
    return fmax(metric_value(holder, metric), 0);
}

static json_t *whole(double value)
{
    return json_count((uint64_t)fmax(value, 0));
}

static double deviation_ns(const struct histogram *histogram, double mean_ns)
{
    double squares = 0;
    for (uint32_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        squares += (double)counter_get(&histogram->buckets[i]) *
                   pow((double)histogram_bucket_middle_ns(i) - mean_ns, 2);
    return sqrt(squares / fmax((double)counter_get(&histogram->count) - 1, 1));
}

/* `figures` are an operation's, or NULL. */
static json_t *latency_record(const json_t *figures)
{
    static const double percents[] = {1,  5,  10, 20, 30,   40,   50,    60,   70,
                                      80, 90, 95, 99, 99.5, 99.9, 99.95, 99.99};
    const double min_ns = metric_or_zero(figures, METRIC_MIN),
                 max_ns = metric_or_zero(figures, METRIC_MAX),
                 mean_ns = metric_or_zero(figures, METRIC_MEAN);
    json_t *record =
        json_pack("{s:o, s:o, s:f, s:f, s:o}", "min", whole(min_ns), "max", whole(max_ns), "mean",
                  mean_ns, "stddev", 0.0, "N", whole(metric_value(figures, METRIC_SAMPLES)));
    struct histogram histogram = {0};
    if (result_read_histogram(json_at(figures, "histogram"), &histogram)) {
        json_object_set_new(record, "stddev", json_real(deviation_ns(&histogram, mean_ns)));
        json_t *percentiles = json_object();
        for (size_t i = 0; i < COUNT_OF(percents); i++) {
            char key[16];
            snprintf(key, sizeof key, "%f", percents[i]);
            const double ns = (double)histogram_percentile_ns(&histogram, percents[i] / 100);
            json_object_set_new(percentiles, key, whole(fmin(fmax(ns, min_ns), max_ns)));
        }
        json_object_set_new(record, "percentile", percentiles);
    }
    return record;
}

/* fio's statistics of a rate over the intervals of a run: NAME_min, NAME_max and so on. */
static void add_samples(json_t *record, const json_t *series, const char *direction,
                        enum metric rate, const char *const keys[5])
{
    const double unit = rate == METRIC_BW ? KIB : 1;
    double min = NAN, max = 0, sum = 0, squares = 0, count = 0;
    size_t i = 0;
    const json_t *interval = NULL;
    json_array_foreach(series, i, interval) {
        const double value = metric_or_zero(json_at(interval, direction), rate) / unit;
        min = fmin(min, value);
        max = fmax(max, value);
        sum += value;
        squares += value * value;
        count++;
    }
    const double mean = sum / fmax(count, 1);
    json_object_set_new(record, keys[0], whole(min));
    json_object_set_new(record, keys[1], whole(max));
    json_object_set_new(record, keys[2], json_real(mean));
    json_object_set_new(record, keys[3],
                        json_real(sqrt(fmax(squares - sum * mean, 0) / fmax(count - 1, 1))));
    json_object_set_new(record, keys[4], whole(count));
}

static json_t *direction_record(const json_t *run, const json_t *job, const char *direction)
{
    static const char *const bw_keys[] = {"bw_min", "bw_max", "bw_mean", "bw_dev", "bw_samples"};
    static const char *const iops_keys[] = {"iops_min", "iops_max", "iops_mean", "iops_stddev",
                                            "iops_samples"};
    const json_t *figures = json_at(job, direction), *total = json_at(run, direction);
    const bool alone = json_array_size(json_at(run, "jobs")) == 1;
    const double bytes = metric_or_zero(figures, METRIC_BYTES),
                 rate = metric_or_zero(figures, METRIC_BW);
    json_t *latency = latency_record(figures);
    json_t *record =
        json_pack("{s:o, s:o, s:o, s:o, s:f, s:o, s:o, s:i, s:i, s:o, s:O, s:o, s:f}", "io_bytes",
                  whole(bytes), "io_kbytes", whole(bytes / KIB), "bw_bytes", whole(rate), "bw",
                  whole(rate / KIB), "iops", metric_or_zero(figures, METRIC_IOPS), "runtime",
                  whole(ceil(metric_value(figures, METRIC_OPERATION_SECONDS) * 1000)), "total_ios",
                  whole(metric_value(figures, METRIC_OPS)), "short_ios", 0, "drop_ios", 0,
                  "slat_ns", latency_record(NULL), "clat_ns", latency, "lat_ns", latency, "bw_agg",
                  100 * bytes / fmax(metric_value(total, METRIC_BYTES), 1));
    /* The time series is the run's, and leaves out a read-back. */
    const bool sampled = alone && bytes > 0 && !json_is_true(json_at(total, "readback"));
    const json_t *series = sampled ? json_at(run, "series") : NULL;
    add_samples(record, series, direction, METRIC_BW, bw_keys);
    add_samples(record, series, direction, METRIC_IOPS, iops_keys);
    return record;
}

static json_t *sync_record(const json_t *job)
{
    const json_t *syncs = json_at(job, "fsync");
    return json_pack("{s:o, s:o}", "total_ios", whole(metric_value(syncs, METRIC_OPS)), "lat_ns",
                     latency_record(syncs));
}

/* fio gives every value as text. */
static json_t *job_options(const json_t *planned)
{
    static const char *const names[][2] = {
        {"rw", "rw"},         {"bs", "bs"},           {"iodepth", "depth"}, {"numjobs", "threads"},
        {"size", "size"},     {"filename", "file"},   {"directory", "dir"}, {"ioengine", "engine"},
        {"nrfiles", "files"}, {"runtime", "runtime"},
    };
    const json_t *options = json_at(planned, "options");
    json_t *record = json_pack("{s:s, s:s}", "name", json_text_at(planned, "name"), "direct",
                               strcmp(json_text_at(options, "direct"), "on") == 0 ? "1" : "0");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        json_t *value = json_at(options, names[i][1]);
        if (json_is_string(value))
            json_object_set(record, names[i][0], value);
        else if (json_is_number(value))
            json_object_set_new(record, names[i][0],
                                json_sprintf("%.17g", json_number_value(value)));
    }
    if (strstr(json_text_at(options, "rw"), "rw"))
        json_object_set_new(record, "rwmixread",
                            json_sprintf("%.0f", json_number_at(options, "read_percent")));
    if (json_number_at(options, "fsync") > 0)
        json_object_set_new(record,
                            json_is_true(json_at(options, "fdatasync")) ? "fdatasync" : "fsync",
                            json_sprintf("%.0f", json_number_at(options, "fsync")));
    if (json_is_true(json_at(options, "verify"))) /* by which a reader tells a read-back */
        json_object_set_new(record, "verify", json_string("gpuio"));
    if (json_is_string(json_at(options, "bs_mix")))
        json_object_del(record, "bs");
    return record;
}

/* A job may end before the run does. */
static double job_seconds(const json_t *run, size_t index)
{
    return fmax(run_largest(json_array_get(json_at(run, "jobs"), index), METRIC_OPERATION_SECONDS),
                0);
}

static json_t *job_record(const json_t *point, const json_t *run, size_t index, size_t group)
{
    const json_t *planned = json_array_get(json_at(point, "jobs"), index);
    const json_t *job = json_array_get(json_at(run, "jobs"), index), *each = NULL;
    const double seconds = job_seconds(run, index);
    double thread_seconds = 0; /* fio gives CPU time as a percentage of each thread's time */
    size_t i = 0;
    json_array_foreach(json_at(point, "jobs"), i, each)
        thread_seconds += json_number_at(each, "options/threads") * job_seconds(run, i);
    const double percent = thread_seconds > 0 ? 100 / thread_seconds : 0;
    const enum outcome outcome = result_outcome(run);
    return json_pack(
        "{s:s, s:o, s:i, s:i, s:o, s:o, s:s, s:o, s:o, s:o, s:o, s:o, s:f, s:f}", "jobname",
        json_text_at(planned, "name"), "groupid", json_count(group), "error",
        outcome == OUTCOME_OK            ? 0
        : outcome == OUTCOME_INTERRUPTED ? EINTR
                                         : EIO,
        "eta", 0, "elapsed", whole(ceil(seconds)), "job options", job_options(planned), "desc",
        json_text_at(point, "name"), "read", direction_record(run, job, "read"), "write",
        direction_record(run, job, "write"), "trim", direction_record(run, job, "trim"), "sync",
        sync_record(job), "job_runtime",
        whole(seconds * 1000 * json_number_at(planned, "options/threads")), "usr_cpu",
        metric_or_zero(run, METRIC_USER_SECONDS) * percent, "sys_cpu",
        metric_or_zero(run, METRIC_SYSTEM_SECONDS) * percent);
}

json_t *fio_output(const json_t *result)
{
    json_t *records = json_array();
    size_t p = 0, r = 0, group = 0;
    const json_t *point = NULL, *run = NULL;
    json_array_foreach(json_at(result, "points"), p, point) {
        json_array_foreach(json_at(point, "runs"), r, run) {
            for (size_t i = 0; i < json_array_size(json_at(point, "jobs")); i++)
                json_array_append_new(records, job_record(point, run, i, group));
            group++;
        }
    }
    struct timespec now;
    struct tm local;
    char date[64];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(date, sizeof date, "%a %b %e %T %Y", localtime_r(&now.tv_sec, &local));
    /* Tools choose between the layouts of fio 2 and 3 by the number after "fio-". */
    return json_pack("{s:s, s:I, s:I, s:s, s:{}, s:o}", "fio version",
                     "fio-3.33-gpuio-" GPUIO_VERSION, "timestamp", (json_int_t)now.tv_sec,
                     "timestamp_ms", (json_int_t)now.tv_sec * 1000 + now.tv_nsec / 1000000, "time",
                     date, "global options", "jobs", records);
}
