#include "mpi/merge_figures.h"

#include "base/alloc.h"
#include "result/result.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum rule { SUM, MOST, LEAST, MEAN };

static const struct number_rule {
    const char *key, *member; /* the number is the key's own, or that of a member */
    enum rule rule;
    bool needs_all; /* a rank that could not measure it may be the one that decides it */
} number_rules[] = {
    {"sync_seconds", NULL, MOST, false},    {"setup_seconds", NULL, MOST, false},
    {"finish_seconds", NULL, MOST, true},   {"gpu_busy", NULL, LEAST, true},
    {"verified_bytes", NULL, SUM, false},   {"depth", "asked", MOST, false},
    {"depth", "reached", MEAN, false},      {"cpu", "cores", SUM, false},
    {"cpu", "user_seconds", SUM, false},    {"cpu", "system_seconds", SUM, false},
    {"rate", "offered_iops", SUM, false},   {"rate", "achieved_iops", SUM, false},
    {"registration", "bytes", SUM, false},  {"registration", "seconds", MOST, false},
    {"write", "durable_bytes", SUM, false}, {"write", "buffered_bytes", SUM, false},
    {"joules", NULL, MOST, false},
};

static const json_t *figures_of(const struct share *share, const char *key)
{
    return key ? json_object_get(share->figures, key) : share->figures;
}

/* Whole numbers stay whole, and their sum exact. */
static json_t *merge_number(const struct share *shares, size_t count, const struct number_rule *how)
{
    double total = how->rule == SUM || how->rule == MEAN ? 0 : NAN;
    uint64_t whole_sum = 0;
    size_t numbers = 0, wholes = 0;
    for (size_t i = 0; i < count; i++) {
        const json_t *outer = figures_of(&shares[i], how->key);
        const json_t *value = how->member ? json_object_get(outer, how->member) : outer;
        if (!json_is_number(value))
            continue;
        const double number = json_number_value(value);
        total = how->rule == MOST    ? fmax(total, number)
                : how->rule == LEAST ? fmin(total, number)
                                     : total + number;
        whole_sum += (uint64_t)json_integer_value(value);
        numbers++, wholes += json_is_integer(value);
    }
    if (numbers == 0 || (how->needs_all && numbers < count))
        return json_null();
    if (how->rule == MEAN)
        return json_measure(total / (double)numbers);
    if (wholes < numbers)
        return json_measure(total);
    return json_count(how->rule == SUM ? whole_sum : (uint64_t)total);
}

static uint64_t sum_of(const struct share *shares, size_t count, const char *key,
                       const char *member)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (uint64_t)json_integer_value(json_at(figures_of(&shares[i], key), member));
    return sum;
}

double figures_span_seconds(const struct share *shares, size_t count, const char *key)
{
    double first = NAN, last = NAN;
    for (const struct share *share = shares; share < shares + count; share++) {
        const json_t *figures = figures_of(share, key);
        const double seconds = json_number_at(figures, "seconds");
        const double start = json_is_true(json_at(figures, "readback"))
                                 ? share->readback_start_seconds
                                 : share->start_seconds;
        if (!isnan(seconds))
            first = fmin(first, start), last = fmax(last, start + seconds);
    }
    return last - first;
}

/* The stored counts lie at the middles of their buckets, so the exact values replace theirs. */
static void merge_latency(const struct share *shares, size_t count, const char *key,
                          const char *latency_key, const char *histogram_key,
                          struct histogram *total)
{
    double min_ns = NAN, max_ns = NAN, sum_ns = 0;
    uint64_t samples = 0;
    for (const struct share *share = shares; share < shares + count; share++) {
        const json_t *figures = figures_of(share, key), *latency = json_at(figures, latency_key);
        if (!json_is_object(latency))
            continue;
        result_read_histogram(json_at(figures, histogram_key), total);
        min_ns = fmin(min_ns, json_number_at(latency, "min"));
        max_ns = fmax(max_ns, json_number_at(latency, "max"));
        sum_ns += json_number_at(latency, "mean") * json_number_at(latency, "samples");
        samples += (uint64_t)json_integer_value(json_at(latency, "samples"));
    }
    if (samples == 0 || samples != counter_get(&total->count)) { /* a rank has sent no counts */
        memset(total, 0, sizeof *total);
        return;
    }
    counter_set(&total->min_ns, (uint64_t)min_ns);
    counter_set(&total->max_ns, (uint64_t)max_ns);
    counter_set(&total->sum_ns, (uint64_t)fmin(round(sum_ns), 0x1.fp63));
}

/* A rank with one worker has no `workers`: its own figures are the worker's. */
static json_t *merge_workers(const struct share *shares, size_t count, const char *key)
{
    static const char *const extremes[][2] = {{"min_bytes_per_second", "bytes_per_second"},
                                              {"max_bytes_per_second", "bytes_per_second"},
                                              {"min_mean_ns", "latency_ns/mean"},
                                              {"max_mean_ns", "latency_ns/mean"}};
    json_t *workers = json_object();
    for (size_t at = 0; at < COUNT_OF(extremes); at++) {
        double extreme = NAN;
        for (const struct share *share = shares; share < shares + count; share++) {
            const json_t *figures = figures_of(share, key), *own = json_at(figures, "workers");
            const double value = own ? json_number_at(own, extremes[at][0])
                                     : json_number_at(figures, extremes[at][1]);
            extreme = at % 2 ? fmax(extreme, value) : fmin(extreme, value);
        }
        json_object_set_new(workers, extremes[at][0], json_measure(extreme));
    }
    return workers;
}

static json_t *merge_timed(const struct share *shares, size_t count, const char *key,
                           const json_t *sample, bool with_histogram)
{
    struct histogram *latency = xcalloc(2, sizeof *latency), *service = latency + 1;
    merge_latency(shares, count, key, "latency_ns", "histogram", latency);
    merge_latency(shares, count, key, "service_ns", "service_histogram", service);
    json_t *out =
        result_figures(sum_of(shares, count, key, "bytes"), sum_of(shares, count, key, "ops"),
                       figures_span_seconds(shares, count, key), latency);
    if (counter_get(&service->count))
        json_object_set_new(out, "service_ns", result_latency(service));
    if (json_at(sample, "readback"))
        json_object_set_new(out, "readback", json_true());
    if (with_histogram)
        json_object_set_new(out, "histogram", result_histogram(latency));
    const bool of_a_job = json_at(shares->figures, "name");
    if (of_a_job && (strcmp(key, "read") == 0 || strcmp(key, "write") == 0))
        json_object_set_new(out, "workers", merge_workers(shares, count, key));
    free(latency);
    return out;
}

bool figures_are_timed(const json_t *value)
{
    return json_object_get(value, "ops") && json_object_get(value, "latency_ns");
}

static bool any_has(const struct share *shares, size_t count, const char *key)
{
    for (size_t i = 0; i < count; i++)
        if (figures_of(&shares[i], key))
            return true;
    return false;
}

static void add_number(json_t *out, const struct number_rule *how, json_t *number)
{
    const bool has_members = json_is_object(json_object_get(out, how->key));
    if (!how->member || (json_is_null(number) && !has_members)) {
        json_object_set_new(out, how->key, number);
        return;
    }
    if (!has_members)
        json_object_set_new(out, how->key, json_object());
    json_object_set_new(json_object_get(out, how->key), how->member, number);
}

void figures_merge(json_t *out, const struct share *shares, size_t count, bool with_histograms)
{
    json_object_set_new(out, "read", json_null());
    json_object_set_new(out, "write", json_null());
    for (const struct share *share = shares; share < shares + count; share++) {
        const char *key = NULL;
        const json_t *value = NULL;
        json_object_foreach((json_t *)share->figures, key, value) {
            if (figures_are_timed(value) && !json_is_object(json_object_get(out, key)))
                json_object_set_new(out, key,
                                    merge_timed(shares, count, key, value, with_histograms));
            else if (json_is_null(value) && !json_object_get(out, key))
                json_object_set_new(out, key, json_null());
        }
    }
    for (const struct number_rule *how = number_rules; how < number_rules + COUNT_OF(number_rules);
         how++)
        if (any_has(shares, count, how->key))
            add_number(out, how, merge_number(shares, count, how));
}
