#include "analyze/job_file.h"

#include "base/arith.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
    PHASE_LIMIT = 8,
    THREAD_LIMIT = 256,
    DEPTH_LIMIT = 1024,
    MIX_LIMIT = 16,
    WEIGHT_LIMIT = 10000,
    FEWEST_SYNCS = 16,
    READS = 1 << TRACE_READ,
    WRITES = 1 << TRACE_WRITE,
};
#define NEGLIGIBLE 0.01 /* of both the requests' cost and their bytes */

/* Sizes within 1.6% of each other. */
struct size_class {
    uint64_t count, bytes;
    uint64_t size_bytes, lead; /* the majority's, by Boyer and Moore's vote */
};

/* The requests that become one job. */
struct load {
    struct cost cost;
    uint64_t reads, sequential, jumps;
    uint64_t extent_bytes; /* of the files, from the first byte used to the last */
    uint64_t threads;
    double in_flight; /* NaN if unknown */
    struct size_class sizes[HISTOGRAM_BUCKETS];
};

struct extent {
    uint64_t begin_bytes, end_bytes;
};

bool job_file_check(const struct analysis *analysis, struct error *error)
{
    if (analysis->trace->filtered)
        return fail(error, STATUS_USAGE,
                    "--job-file: the trace has only slow and failed calls, which are not the "
                    "load; trace the program again without that filter");
    return profile_bytes(&analysis->total) ||
           fail(error, STATUS_USAGE, "--job-file: the trace has no read or write that moved data");
}

static void count_size(struct size_class *sizes, uint64_t bytes)
{
    struct size_class *class = &sizes[histogram_bucket(bytes)];
    class->count++;
    class->bytes += bytes;
    if (!class->lead)
        class->size_bytes = bytes;
    class->lead = class->size_bytes == bytes ? class->lead + 1 : class->lead - 1;
}

static void count_request(struct load *load, const struct request *request, struct extent *extents)
{
    const struct trace_event *event = request->event;
    cost_add(&load->cost, event);
    count_size(load->sizes, MIN(event_moved_bytes(event), GIB));
    load->reads += event->op == TRACE_READ;
    load->sequential += request->succession == SUCCESSION_SEQUENTIAL;
    load->jumps += request->succession == SUCCESSION_JUMP;
    if (event->file == TRACE_NO_FILE)
        return;
    struct extent *extent = &extents[event->file];
    extent->begin_bytes =
        extent->end_bytes ? MIN(extent->begin_bytes, event->offset_bytes) : event->offset_bytes;
    extent->end_bytes = MAX(extent->end_bytes, event->offset_bytes + event_moved_bytes(event));
}

/* A thread counts as a worker if it moved a tenth of an even share of the bytes. That leaves out
 * one that only read a settings file. */
static uint64_t count_workers(const uint64_t *thread_bytes, size_t count, uint64_t total_bytes)
{
    uint64_t active = 0, workers = 0;
    for (size_t i = 0; i < count; i++)
        active += thread_bytes[i] > 0;
    for (size_t i = 0; active && i < count; i++)
        workers += thread_bytes[i] > total_bytes / active / 10;
    return workers;
}

/* To be freed. */
static struct load *measure(const struct analysis *analysis, const struct phase *phase,
                            unsigned directions)
{
    const struct trace *trace = analysis->trace;
    struct load *load = xcalloc(1, sizeof *load);
    struct extent *extents = xcalloc(trace->file_count, sizeof *extents);
    uint64_t *thread_bytes = xcalloc(trace->thread_count, sizeof *thread_bytes);
    for (size_t i = phase->begin; i < phase->end; i++) {
        const struct request *request = &analysis->requests[i];
        if (request_event(analysis->requests, i, phase->end)->result <= 0 ||
            !(directions >> request->event->op & 1))
            continue;
        count_request(load, request, extents);
        thread_bytes[request->thread] += event_moved_bytes(request->event);
    }
    for (size_t i = 0; i < trace->file_count; i++)
        load->extent_bytes += extents[i].end_bytes - extents[i].begin_bytes;
    load->threads = count_workers(thread_bytes, trace->thread_count, load->cost.bytes);
    load->in_flight = analysis_concurrency(analysis, &phase->profile) * (double)load->cost.ns /
                      (double)MAX(phase->profile.request_ns, 1);
    if (!isnan(load->in_flight)) /* threads that took turns are one worker */
        load->threads = MIN(load->threads, phase->profile.peak);
    free(extents);
    free(thread_bytes);
    return load;
}

static bool is_negligible(const struct cost *part, const struct cost *whole)
{
    return (double)part->bytes <= NEGLIGIBLE * (double)whole->bytes &&
           (whole->untimed || !whole->ns ? (double)part->count <= NEGLIGIBLE * (double)whole->count
                                         : (double)part->ns <= NEGLIGIBLE * (double)whole->ns);
}

/* Leaves one class for each power of two, with its mean size. */
static size_t fold_sizes(struct size_class *sizes, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0, end; i < count; i = end) {
        struct size_class sum = {0};
        uint64_t size_bits = 0;
        for (end = i;
             end < count && size_octave(sizes[end].size_bytes) == size_octave(sizes[i].size_bytes);
             end++) {
            sum.count += sizes[end].count;
            sum.bytes += sizes[end].bytes;
            size_bits |= sizes[end].size_bytes;
        }
        const uint64_t step = size_bits % ALIGNMENT_BYTES ? 1 : ALIGNMENT_BYTES;
        sum.size_bytes = (sum.bytes / MAX(sum.count, 1) + step / 2) / step * step;
        sizes[kept++] = sum;
    }
    return kept;
}

/* Returns the largest size that it wrote. */
static uint64_t write_sizes(struct load *load, FILE *out)
{
    struct size_class *sizes = load->sizes;
    size_t count = 0;
    uint64_t most = 0;
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        if ((double)sizes[i].count >= (1 - 2 * NEGLIGIBLE) * (double)load->cost.count &&
            (double)sizes[i].bytes >= (1 - 2 * NEGLIGIBLE) * (double)load->cost.bytes) {
            fprintf(out, "bs = %s\n", spell_size(sizes[i].size_bytes).text);
            return sizes[i].size_bytes;
        }
        if (sizes[i].count)
            sizes[count++] = sizes[i];
    }
    count = count > MIX_LIMIT ? fold_sizes(sizes, count) : count;
    for (size_t i = 0; i < count; i++)
        most = MAX(most, sizes[i].count);
    const uint64_t divisor = most / WEIGHT_LIMIT + 1;
    fputs("bs-mix = ", out);
    for (size_t i = 0; i < count; i++)
        fprintf(out, "%s%s:%" PRIu64, i ? "+" : "", spell_size(sizes[i].size_bytes).text,
                MAX(sizes[i].count / divisor, 1));
    fputc('\n', out);
    return count ? sizes[count - 1].size_bytes : 1;
}

static bool is_random(const struct load *load)
{
    return load->jumps > load->sequential;
}

static void write_workers(const struct load *load, uint64_t largest_bytes, FILE *out)
{
    const uint64_t threads = MIN(MAX(load->threads, 1), THREAD_LIMIT);
    const double in_flight = isnan(load->in_flight) ? (double)load->threads : load->in_flight;
    fprintf(out, "threads = %" PRIu64 "\ndepth = %.0f%s\n", threads,
            fmin(fmax(round(in_flight / (double)threads), 1), DEPTH_LIMIT),
            isnan(load->in_flight) ? "  # a guess: the trace does not tell" : "");
    /* A few requests into a huge file would not be worth laying all of it out. */
    const uint64_t used_bytes = MAX(MIN(load->extent_bytes, load->cost.bytes) / threads, 1);
    const uint64_t size_bytes =
        round_up(used_bytes > MIB ? round_up(used_bytes, MIB) : used_bytes, largest_bytes);
    fprintf(out, "size = %s\nops = %" PRIu64 "\n", spell_size(size_bytes).text,
            MAX((load->cost.count + threads / 2) / threads, 1));
}

static void write_job(const struct analysis *analysis, struct load *load, size_t phase, FILE *out)
{
    const bool reads = load->reads > 0, writes = load->reads < load->cost.count;
    const char *direction = !writes ? "read" : !reads ? "write" : "rw";
    fprintf(out, "\n# %s requests, %s\n[%s-%zu]\nphase = %zu\nfile-name = %s-%zu.{worker}\n",
            format_count((double)load->cost.count).text,
            format_bytes((double)load->cost.bytes).text, direction, phase, phase, direction, phase);
    fprintf(out, "rw = %s%s\n", is_random(load) ? "rand" : "", direction);
    if (reads && writes)
        fprintf(out, "read-percent = %.0f\n",
                fmin(fmax(100 * (double)load->reads / (double)load->cost.count, 1), 99));
    write_workers(load, write_sizes(load, out), out);
    const uint64_t syncs = analysis_calls(analysis, TRACE_SYNC).count;
    if (writes && syncs >= FEWEST_SYNCS && syncs > 2 * load->threads)
        fprintf(out, "fsync = %" PRIu64 "\n",
                MAX((analysis->total.tallies[TRACE_WRITE].ops + syncs / 2) / syncs, 1));
}

static struct cost cost_of(const struct profile *profile)
{
    return (struct cost){profile_ops(profile), profile_bytes(profile), profile->request_ns,
                         profile->untimed};
}

/* Reads and writes that are alike, and come from the same threads, are one job. */
static bool belong_together(const struct load *read, const struct load *write,
                            const struct load *both)
{
    const double ratio = (double)read->cost.bytes / (double)read->cost.count /
                         ((double)write->cost.bytes / (double)write->cost.count);
    return is_random(read) == is_random(write) && ratio > 0.67 && ratio < 1.5 &&
           both->threads < read->threads + write->threads;
}

static void write_phase(const struct analysis *analysis, const struct phase *phase, size_t number,
                        FILE *out)
{
    const struct cost whole = cost_of(&phase->profile);
    struct load *read = measure(analysis, phase, READS), *write = measure(analysis, phase, WRITES);
    const bool reads = read->cost.count && !is_negligible(&read->cost, &whole);
    const bool writes = write->cost.count && !is_negligible(&write->cost, &whole);
    struct load *both = reads && writes ? measure(analysis, phase, READS | WRITES) : NULL;
    if (both && belong_together(read, write, both)) {
        write_job(analysis, both, number, out);
    } else {
        if (reads)
            write_job(analysis, read, number, out);
        if (writes)
            write_job(analysis, write, number, out);
    }
    free(read);
    free(write);
    free(both);
}

static bool matters(const struct analysis *analysis, const struct phase *phase)
{
    const struct cost part = cost_of(&phase->profile), whole = cost_of(&analysis->total);
    return part.bytes && !is_negligible(&part, &whole);
}

void job_file_write(const struct analysis *analysis, FILE *out)
{
    fprintf(
        out,
        "# The load of a %s trace, roughly: `gpuio run THIS --dir DIR`, with any --engine.\n"
        "# It runs flat out, on files of its own. `gpuio replay` keeps each request and pause.\n",
        analysis->trace->format);
    if (!analysis->whole)
        fputs("# The trace lacks calls, so the real load was larger, and may have differed.\n",
              out);
    size_t count = 0;
    uint64_t bytes = 0;
    for (size_t i = 0; i < analysis->phase_count; i++) {
        if (matters(analysis, &analysis->phases[i])) {
            count++;
            bytes += profile_bytes(&analysis->phases[i].profile);
        }
    }
    if (count > PHASE_LIMIT || bytes <= profile_bytes(&analysis->total) / 10 * 9) {
        fprintf(out, "# Its %zu phases are taken as one.\n", analysis->phase_count);
        write_phase(analysis,
                    &(struct phase){.end = analysis->request_count, .profile = analysis->total}, 1,
                    out);
        return;
    }
    for (size_t i = 0, number = 1; i < analysis->phase_count; i++)
        if (matters(analysis, &analysis->phases[i]))
            write_phase(analysis, &analysis->phases[i], number++, out);
}
