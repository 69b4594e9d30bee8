/*
 * Rank 0's time and memory for one run of many simulated ranks: it parses each rank's part, merges
 * them, and writes the run and the answer. No MPI and no network take part.
 */
#include "base/alloc.h"
#include "base/clock.h"
#include "mpi/merge.h"
#include "result/result.h"
#include "supervisor/mpi_run.h"

#include <math.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RANKS_A_HOST = 8, RUN_SECONDS = 60, LATENCIES = 100000, TRIES = 3 };

static json_t *series(void)
{
    json_t *entries = json_array();
    for (int second = 1; second <= RUN_SECONDS; second++)
        json_array_append_new(entries,
                              json_pack("{s:f, s:{s:i, s:i, s:f, s:f, s:i, s:i}, s:n}", "seconds",
                                        second + 0.0001, "read", "bytes", 1 << 30, "ops", 1 << 18,
                                        "bytes_per_second", 1073741823.9, "iops", 262143.9,
                                        "p50_ns", 81234, "p99_ns", 912345, "write"));
    return entries;
}

/* Latencies from 10 us to 100 ms, which fill some 850 buckets. */
static json_t *reads(void)
{
    struct histogram *latency = xcalloc(1, sizeof *latency);
    for (uint64_t i = 0; i < LATENCIES; i++)
        histogram_record(latency, (uint64_t)(1e4 * pow(1e4, (double)i / LATENCIES)), 100);
    const uint64_t ops = counter_get(&latency->count);
    json_t *figures = result_figures(ops * 4096, ops, RUN_SECONDS, latency);
    json_object_set_new(figures, "histogram", result_histogram(latency));
    free(latency);
    return figures;
}

static char *part_text(const json_t *read, unsigned gpu)
{
    char pci[16];
    snprintf(pci, sizeof pci, "0000:%02x:00.0", gpu);
    json_t *run = result_new_run();
    json_object_update_new(run,
                           json_pack("{s:f, s:O, s:[{s:s, s:O}], s:[{s:i, s:s, s:s, s:O}], s:o}",
                                     "seconds", (double)RUN_SECONDS, "read", read, "jobs", "name",
                                     "job0", "read", read, "gpus", "index", 0, "pci", pci, "uuid",
                                     pci, "read", read, "series", series()));
    result_warn(run, WARNING_COMPAT, "cuFile used its compatibility mode");
    json_t *part = json_pack("{s:o, s:f, s:f}", "run", run, "start_seconds", gpu * 1e-5,
                             "first_done_bytes", json_number_at(read, "bytes"));
    char *text = json_dumps(part, JSON_COMPACT);
    json_decref(part);
    return text;
}

static double merge_seconds(char *const *parts, uint32_t ranks)
{
    struct timespec before, after;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &before);
    json_t *names = json_array();
    for (uint32_t rank = 0; rank < ranks; rank++)
        json_array_append_new(names, json_sprintf("node%u", rank / RANKS_A_HOST));
    struct arena arena = {0};
    struct host_map host_map = host_map_new(names, &arena);
    struct merge *merge = merge_new(&host_map, 1, false);
    for (uint32_t rank = 0; rank < ranks; rank++) {
        json_t *part = json_loads(parts[rank % RANKS_A_HOST], 0, NULL);
        merge_add(merge, rank, part);
        json_decref(part);
    }
    json_t *run = merge_finish(merge), *totals = mpi_run_totals(run);
    free(json_dumps(totals, JSON_COMPACT));
    free(json_dumps(run, JSON_STYLE | JSON_INDENT(1)));
    const bool exact = json_number_at(run, "read/latency_ns/samples") == 100.0 * LATENCIES * ranks;
    json_decref(totals);
    json_decref(run);
    arena_free(&arena);
    json_decref(names);
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &after);
    return exact ? to_seconds(timespec_ns(after) - timespec_ns(before)) : NAN;
}

static double peak_kib(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss;
}

static bool measure(char *const *parts, uint32_t ranks)
{
    const double idle_kib = peak_kib();
    double seconds = merge_seconds(parts, ranks);
    const double kib = peak_kib() - idle_kib;
    for (int i = 1; i < TRIES; i++)
        seconds = fmin(seconds, merge_seconds(parts, ranks));
    printf("%5u  %9.3f  %9.0f  %9.1f  %10.1f\n", ranks, seconds, seconds / ranks * 1e6, kib / 1024,
           kib / ranks);
    return fflush(stdout) == 0 && !isnan(seconds);
}

int main(void)
{
    json_t *read = reads();
    char *parts[RANKS_A_HOST];
    for (unsigned i = 0; i < RANKS_A_HOST; i++)
        parts[i] = part_text(read, i);
    json_decref(read);
    puts("ranks  CPU time s  us a rank  memory MiB  KiB a rank");
    fflush(stdout);
    int status = 0;
    for (uint32_t ranks = 256; ranks <= 4096 && status == 0; ranks *= 2) {
        if (fork() == 0) /* so that each count has a peak of its own */
            _exit(!measure(parts, ranks));
        wait(&status);
    }
    for (unsigned i = 0; i < RANKS_A_HOST; i++)
        free(parts[i]);
    return status != 0;
}
