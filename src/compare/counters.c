#include "compare/counters.h"

#include "base/median.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The counters include other programs' IO, so only a large change is reported. */
#define NOTABLE_RATIO 1.5
#define NOTABLE_BUSY 0.25

enum reading { MEAN_REQUEST, MEAN_REQUEST_BELOW, AMPLIFICATION, BUSY };

static const struct counter {
    const char *what;
    enum reading reading;
    const char *direction, *bytes, *ops, *own_bytes;
} counters[] = {
#define READS "read", "read_bytes", "read_ops", "gpuio_read_bytes"
#define WRITES "write", "write_bytes", "write_ops", "gpuio_write_bytes"
    {"device: mean read request", MEAN_REQUEST, READS},
    {"device: mean write request", MEAN_REQUEST, WRITES},
    {"device: mean read request of its drives", MEAN_REQUEST_BELOW, READS},
    {"device: mean write request of its drives", MEAN_REQUEST_BELOW, WRITES},
    {"device: bytes read per byte asked", AMPLIFICATION, READS},
    {"device: bytes written per byte asked", AMPLIFICATION, WRITES},
    {.what = "device: busy", .reading = BUSY},
};

/* Only the device or client that the targets address has gpuio's own count. */
static bool is_addressed(const json_t *device)
{
    return json_is_number(json_at(device, "gpuio_read_bytes"));
}

static void add_devices(double sums[static 2], const json_t *devices, const struct counter *counter)
{
    size_t i = 0;
    const json_t *device = NULL;
    bool any_addressed = false;
    json_array_foreach(devices, i, device)
        any_addressed |= is_addressed(device);
    json_array_foreach(devices, i, device) {
        const char *kind = json_text_at(device, "kind");
        const bool is_below = any_addressed && !is_addressed(device);
        if (strcmp(kind, "nic") == 0 || strcmp(kind, "infiniband") == 0 ||
            is_below != (counter->reading == MEAN_REQUEST_BELOW))
            continue;
        const bool busy = counter->reading == BUSY;
        const double amount = json_number_at(device, busy ? "busy" : counter->bytes);
        const double per =
            busy ? 1
                 : json_number_at(device, counter->reading == AMPLIFICATION ? counter->own_bytes
                                                                            : counter->ops);
        if (amount >= 0 && per > 0) {
            sums[0] += amount;
            sums[1] += per;
        }
    }
}

/* NaN if the run has no such counter, or did no IO of that direction. */
static double run_value(const json_t *run, const struct counter *counter)
{
    double sums[2] = {0}; /* the dividend and the divisor */
    size_t i = 0;
    const json_t *host = NULL, *hosts = json_at(run, "hosts");
    if (result_outcome(run) != OUTCOME_OK ||
        (counter->direction && !json_is_object(json_at(run, counter->direction))))
        return NAN;
    json_array_foreach(hosts, i, host)
        add_devices(sums, json_at(host, "devices"), counter);
    if (json_array_size(hosts) == 0)
        add_devices(sums, json_at(run, "devices"), counter);
    return sums[1] > 0 ? sums[0] / sums[1] : NAN;
}

struct quartiles {
    double low, median, high;
};

static struct quartiles quartiles_of(struct pool pool, const struct counter *counter)
{
    struct arena arena = {0};
    double *values = NULL;
    size_t count = 0;
    for (struct run_walk walk = {.pool = pool}; run_walk_next(&walk);) {
        const double value = run_value(walk.run, counter);
        if (isfinite(value))
            *ARENA_PUSH(&arena, values, count) = value;
    }
    struct quartiles quartiles = {NAN, NAN, NAN};
    if (count) {
        qsort(values, count, sizeof *values, compare_doubles);
        quartiles = (struct quartiles){values[count / 4], sorted_median(values, count),
                                       values[count - 1 - count / 4]};
    }
    arena_free(&arena);
    return quartiles;
}

static bool is_clearly_above(struct quartiles a, struct quartiles b, enum reading reading)
{
    if (reading == BUSY)
        return a.low > b.high && a.median > b.median + NOTABLE_BUSY;
    /* A few stray bytes under a cached run are not a change. */
    const double least = reading == AMPLIFICATION ? 0.1 : 0;
    return a.low > b.high && a.median > fmax(b.median * NOTABLE_RATIO, least);
}

static struct short_text format_value(double value, enum reading reading)
{
    struct short_text out;
    if (reading == BUSY)
        snprintf(out.text, sizeof out.text, "%.0f%%", fmin(value, 1) * 100);
    else if (reading == AMPLIFICATION)
        snprintf(out.text, sizeof out.text, value < 1e6 ? "%.2f" : "%.3g", value);
    else
        out = format_bytes(round(value));
    return out;
}

json_t *counters_compare(const struct pair *pair)
{
    json_t *changes = json_array();
    for (const struct counter *counter = counters; counter < counters + COUNT_OF(counters);
         counter++) {
        const enum reading reading = counter->reading;
        const struct quartiles base = quartiles_of(pair->base, counter);
        const struct quartiles new = quartiles_of(pair->new, counter);
        if (is_clearly_above(base, new, reading) || is_clearly_above(new, base, reading))
            json_array_append_new(changes,
                                  json_pack("{s:s, s:s, s:s}", "what", counter->what, "base",
                                            format_value(base.median, reading).text, "new",
                                            format_value(new.median, reading).text));
    }
    return changes;
}
