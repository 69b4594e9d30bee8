#include "report/gdsio_lines.h"

#include "metrics/metrics.h"

#include <inttypes.h>
#include <math.h>

enum directions { READS = 1 << OP_READ, WRITES = 1 << OP_WRITE };

struct totals {
    double bytes, ops, seconds, gib_per_second, latency_us;
};

/* `figures` is a run or one of its jobs. gdsio's line has no way to say "not measured" but 0. */
static struct totals add_up(const json_t *figures, enum directions directions)
{
    struct totals totals = {0};
    double samples = 0;
    for (enum operation op = OP_READ; op <= OP_WRITE; op++) {
        const json_t *part = json_at(figures, op == OP_READ ? "read" : "write");
        if (!(directions >> op & 1) || !json_is_object(part))
            continue;
        const double count = fmax(metric_value(part, METRIC_SAMPLES), 0);
        totals.bytes += metric_value(part, METRIC_BYTES);
        totals.ops += metric_value(part, METRIC_OPS);
        totals.seconds = fmax(totals.seconds, metric_value(part, METRIC_OPERATION_SECONDS));
        totals.gib_per_second += fmax(metric_value(part, METRIC_BW), 0) / (double)GIB;
        totals.latency_us += count * fmax(metric_value(part, METRIC_MEAN), 0) / NS_PER_US;
        samples += count;
    }
    totals.latency_us /= fmax(samples, 1);
    return totals;
}

static uint64_t job_threads(const struct gdsio_work *work, const struct gdsio_job *job)
{
    return gdsio_is_batched(work) ? 1 : job->workers;
}

static void print_summary(const struct gdsio_work *work, enum rw rw, const struct totals *totals,
                          FILE *out)
{
    static const char *const io_types[] = {"READ",      "WRITE", "RANDREAD",
                                           "RANDWRITE", "RW",    "RANDRW"};
    static const char *const modes[] = {"GPUD",          "CPUONLY",         "CPU_GPU",
                                        "CPU_ASYNC_GPU", "CPU_CACHED_GPU",  "ASYNC",
                                        "GPU_BATCH",     "GPU_BATCH_STREAM"};
    uint64_t threads = 0, data_set_bytes = 0;
    for (const struct gdsio_job *job = work->jobs; job < work->jobs + work->job_count; job++) {
        threads += job_threads(work, job);
        data_set_bytes += job->file_bytes * gdsio_file_count(job);
    }
    fprintf(out, "IoType: %s XferType: %s Threads: %" PRIu64, io_types[rw], modes[work->mode],
            threads);
    if (gdsio_is_batched(work))
        fprintf(out, " IoDepth: %" PRIu64, work->jobs[0].workers);
    fprintf(out, " DataSetSize: %.0f/%" PRIu64 "(KiB) IOSize: %" PRIu64, floor(totals->bytes / KIB),
            data_set_bytes / KIB, work->io.first_bytes / KIB);
    if (work->io.last_bytes != work->io.first_bytes)
        fprintf(out, "-%" PRIu64 "-%" PRIu64, work->io.last_bytes / KIB, work->io.step_bytes / KIB);
    fprintf(out,
            "(KiB) Throughput: %f GiB/sec, Avg_Latency: %f usecs ops: %.0f total_time %f secs\n",
            totals->gib_per_second, totals->latency_us, totals->ops, totals->seconds);
}

static void print_job(const struct gdsio_work *work, size_t index, const json_t *job,
                      enum directions directions, FILE *out)
{
    const struct totals totals = add_up(job, directions);
    fprintf(out,
            "- Job ID: %zu Threads: %" PRIu64 " DataSetSize :%.0f (KiB) Throughput: %f GiB/sec, "
            "Avg_Latency: %f\n",
            index, job_threads(work, &work->jobs[index]), floor(totals.bytes / KIB),
            totals.gib_per_second, totals.latency_us);
    /* A job of both directions has one thread, and so no spread. */
    const json_t *spread = json_at(job, directions == WRITES ? "write/workers" : "read/workers");
    fprintf(
        out,
        "-- Per Thread Throughput(Min/Max): %f/%f GiB/sec, Per Thread Latency(Min/Max): %f/%f\n",
        spread ? json_number_at(spread, "min_bytes_per_second") / GIB : totals.gib_per_second,
        spread ? json_number_at(spread, "max_bytes_per_second") / GIB : totals.gib_per_second,
        spread ? json_number_at(spread, "min_mean_ns") / NS_PER_US : totals.latency_us,
        spread ? json_number_at(spread, "max_mean_ns") / NS_PER_US : totals.latency_us);
    fprintf(out,
            "-- Per Thread Submission Latency (Batch mode only): %f Per Thread Completion Latency "
            "(Batch mode only): %f\n",
            0.0, gdsio_is_batched(work) ? totals.latency_us : 0.0);
}

static void print_stage(const struct gdsio_work *work, const json_t *run, enum rw rw,
                        enum directions directions, FILE *out)
{
    const struct totals totals = add_up(run, directions);
    print_summary(work, rw, &totals, out);
    if (!work->per_job)
        return;
    fputs("Per Job Statistics:\n", out);
    for (size_t i = 0; i < work->job_count; i++)
        print_job(work, i, json_array_get(json_at(run, "jobs"), i), directions, out);
}

void gdsio_print_run(const struct gdsio_work *work, const json_t *run, FILE *out)
{
    const enum rw rw = gdsio_pattern(work);
    const bool read_back = json_is_true(json_at(run, "read/readback"));
    const bool writes = read_back || rw == RW_WRITE || rw == RW_RANDWRITE;
    print_stage(work, run, rw,
                writes                       ? WRITES
                : work->read_percent == AUTO ? READS
                                             : READS | WRITES,
                out);
    if (!read_back)
        return;
    fputs("Verifying data \n", out);
    print_stage(work, run, rw_is_random(rw) ? RW_RANDREAD : RW_READ, READS, out);
}
