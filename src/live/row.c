#include "live/row.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *const keys[2] = {"read", "write"};

/* A digit a step: 0 only for none at all, and 8 for the highest. */
static json_t *sparkline(const struct live_direction *direction)
{
    double highest = 0;
    for (size_t i = 0; i < direction->rate_count; i++)
        highest = fmax(highest, direction->rates[i]);
    char digits[ROW_HISTORY + 1] = "";
    for (size_t i = 0; i < direction->rate_count; i++) {
        const double rate = direction->rates[i];
        digits[i] = (char)('0' + (rate > 0 ? (int)fmax(round(rate / highest * 8), 1) : 0));
    }
    return json_string(digits);
}

static void remember(struct live_direction *direction, double rate)
{
    if (direction->rate_count == ROW_HISTORY)
        memmove(direction->rates, direction->rates + 1, --direction->rate_count * sizeof rate);
    direction->rates[direction->rate_count++] = rate;
}

static json_t *recent_p99(const struct histogram *now, const struct histogram *before)
{
    if (counter_get(&now->count) <= counter_get(&before->count))
        return json_null();
    struct histogram recent;
    memcpy(&recent, now, sizeof recent);
    histogram_subtract(&recent, before);
    return json_count(histogram_percentile_ns(&recent, 0.99));
}

static json_t *step(struct live_direction *direction, const struct trace_flow *now, double seconds)
{
    if (!direction->last)
        direction->last = xcalloc(1, sizeof *direction->last);
    const struct trace_flow *before = direction->last;
    const double per_second = seconds > 0 ? 1 / seconds : NAN;
    const double rate = (double)(now->bytes - before->bytes) * per_second;
    if (seconds > 0)
        remember(direction, rate);
    json_t *figures =
        json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "ops", json_count(now->ok), "errors",
                  json_count(now->errors), "bytes", json_count(now->bytes), "bytes_per_second",
                  json_measure(round(rate)), "iops",
                  json_measure((double)(now->ok - before->ok) * per_second), "p99_ns",
                  seconds > 0 ? recent_p99(&now->latency, &before->latency) : json_null(),
                  "sparkline", sparkline(direction));
    memcpy(direction->last, now, sizeof *now);
    return figures;
}

void live_row_step(struct live_row *row, const struct trace_flow *const flows[2], double seconds,
                   json_t *out)
{
    for (size_t i = 0; i < 2; i++)
        json_object_set_new(out, keys[i],
                            flows[i] ? step(&row->directions[i], flows[i], seconds) : json_null());
}

/* Pairs of a power of two, and the count from it up to the next. */
static json_t *classes_json(const uint64_t counts[TRACE_SIZE_CLASSES])
{
    json_t *classes = json_array();
    for (size_t i = 0; i + 1 < TRACE_SIZE_CLASSES; i++)
        if (counts[i])
            json_array_append_new(
                classes, json_pack("[o, o]", json_count(UINT64_C(1) << i), json_count(counts[i])));
    return classes;
}

void live_row_add_histograms(const struct live_row *row, json_t *out)
{
    for (size_t i = 0; i < 2; i++) {
        const struct trace_flow *flow = row->directions[i].last;
        if (!flow)
            continue;
        uint64_t latencies[TRACE_SIZE_CLASSES] = {0};
        for (uint32_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
            latencies[63 - __builtin_clzll(histogram_bucket_middle_ns(bucket) | 1)] +=
                counter_get(&flow->latency.buckets[bucket]);
        json_object_set_new(json_at(out, keys[i]), "sizes", classes_json(flow->sizes));
        json_object_set_new(json_at(out, keys[i]), "latencies_ns", classes_json(latencies));
    }
}

void live_row_free(struct live_row *row)
{
    free(row->directions[0].last);
    free(row->directions[1].last);
    *row = (struct live_row){0};
}
