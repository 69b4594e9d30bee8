#include "metrics/ranking.h"

#include "base/median.h"
#include "base/units.h"
#include "metrics/metrics.h"
#include "result/result.h"

#include <math.h>
#include <stdlib.h>

static const double NEAR_BEST = 0.95, SAME_RATE = 0.98;
/* CPU figures this close are taken as equal. */
static const double CPU_TIE = 1.1;

struct throughputs {
    double median, lowest, highest;
    size_t count;
};

static struct throughputs rates_of(const json_t *point, double (*rate_of)(const json_t *run))
{
    const json_t *runs = json_at(point, "runs"), *run = NULL;
    double *values = xcalloc(json_array_size(runs), sizeof *values);
    struct throughputs out = {NAN, NAN, NAN, 0};
    size_t i = 0;
    json_array_foreach(runs, i, run) {
        if (result_outcome(run) != OUTCOME_OK)
            continue;
        values[out.count++] = rate_of(run);
        out.lowest = fmin(out.lowest, rate_of(run));
        out.highest = fmax(out.highest, rate_of(run));
    }
    out.median = median(values, out.count);
    free(values);
    return out;
}

double point_throughput(const json_t *point)
{
    return rates_of(point, run_throughput).median;
}

double point_iops(const json_t *point)
{
    return rates_of(point, run_iops).median;
}

double point_elapsed_ns(const json_t *point)
{
    const json_t *runs = json_at(point, "runs");
    const char *key = figure_elapsed_key(point, json_array_get(runs, 0));
    return key ? figure_median(point, NULL, 0, key) * (double)NS_PER_SECOND : NAN;
}

/* Buffered writes with no rate go as fast as memory, so they count once they are durable. */
static double durable_throughput(const json_t *run)
{
    const double durable_bytes = json_number_at(run, "write/durable_bytes");
    if (!(json_number_at(run, "write/buffered_bytes") > 0) || isnan(durable_bytes) ||
        json_is_object(json_at(run, "rate")))
        return run_throughput(run);
    return (run_bytes(run) - json_number_at(run, "write/bytes") + durable_bytes) /
           json_number_at(run, "durable_seconds");
}

double point_merit(const json_t *point)
{
    const json_t *run = json_array_get(json_at(point, "runs"), 0);
    const double pass_bytes = run_throughput(run) * json_number_at(run, "seconds"),
                 elapsed_ns = point_elapsed_ns(point);
    return isnan(elapsed_ns) ? rates_of(point, durable_throughput).median
                             : pass_bytes * (double)NS_PER_SECOND / elapsed_ns;
}

double point_transaction_ns(const json_t *point)
{
    return figure_median(point, NULL, 0, "transaction/latency_ns/p99");
}

bool point_is_saturated(const json_t *point)
{
    size_t i = 0;
    const json_t *run = NULL;
    json_array_foreach(json_at(point, "runs"), i, run)
        if (result_has_warning(run, WARNING_SATURATED))
            return true;
    return false;
}

double point_spread(const json_t *point)
{
    const struct throughputs all = rates_of(point, run_throughput);
    return all.count > 1 ? (all.highest - all.lowest) / 2 / all.median : NAN;
}

double point_latency_ns(const json_t *point, const char *key)
{
    char read[64], write[64];
    snprintf(read, sizeof read, "read/latency_ns/%s", key);
    snprintf(write, sizeof write, "write/latency_ns/%s", key);
    const bool readback =
        json_is_true(json_at(json_array_get(json_at(point, "runs"), 0), "read/readback"));
    return fmax(readback ? NAN : figure_median(point, NULL, 0, read),
                figure_median(point, NULL, 0, write));
}

json_t *point_of_job(const json_t *point, size_t job)
{
    json_t *runs = json_array(), *planned = json_array_get(json_at(point, "jobs"), job);
    size_t i = 0;
    const json_t *run = NULL;
    json_array_foreach(json_at(point, "runs"), i, run) {
        json_t *own = json_pack("{s:O?}", "status", json_at(run, "status"));
        json_object_update_missing(own, json_array_get(json_at(run, "jobs"), job));
        json_array_append_new(runs, own);
    }
    return json_pack("{s:s, s:O?, s:[O?], s:o}", "name", json_text_at(planned, "name"), "status",
                     json_at(point, "status"), "jobs", planned, "runs", runs);
}

bool point_qualifies(const json_t *point)
{
    size_t i = 0;
    const json_t *gate = NULL;
    json_array_foreach(json_at(point, "gates"), i, gate)
        if (!json_is_true(json_at(gate, "passed")))
            return false;
    return result_outcome(point) == OUTCOME_OK && point_throughput(point) > 0;
}

static double requests_in_flight(const json_t *point)
{
    double sum = 0;
    size_t i = 0;
    const json_t *job = NULL;
    json_array_foreach(json_at(point, "jobs"), i, job)
        sum += json_number_at(job, "options/threads") * json_number_at(job, "options/depth");
    return sum;
}

static bool competes(const json_t *point, bool must_keep_up)
{
    return point_qualifies(point) && !(must_keep_up && point_is_saturated(point));
}

/* NaN for a point that no rate held back. */
static double paced_tail_ns(const json_t *point)
{
    if (isnan(figure_median(point, NULL, 0, "rate/offered_iops")) || point_is_saturated(point))
        return NAN;
    const double transaction_ns = point_transaction_ns(point);
    return isnan(transaction_ns) ? point_latency_ns(point, "p99") : transaction_ns;
}

struct ranking rank_points(const json_t *points)
{
    struct ranking ranking = {0};
    size_t i = 0;
    const json_t *point = NULL;
    double most = 0, fewest_cores = NAN;
    bool some_keep_up = false;
    json_array_foreach(points, i, point)
        some_keep_up |= competes(point, true);
    json_array_foreach(points, i, point)
        if (competes(point, some_keep_up) && point_merit(point) > most)
            ranking.best = point, most = point_merit(point);
    /* Points that keep up with one rate differ in their latency alone. */
    json_array_foreach(points, i, point)
        if (point_qualifies(point) && point_merit(point) >= most * SAME_RATE &&
            paced_tail_ns(point) < paced_tail_ns(ranking.best))
            ranking.best = point;
    json_array_foreach(points, i, point)
        if (competes(point, some_keep_up) && point_merit(point) >= most * NEAR_BEST)
            fewest_cores = fmin(fewest_cores, figure_median(point, NULL, 0, "cpu/cores"));
    json_array_foreach(points, i, point) {
        if (!competes(point, some_keep_up) || point_merit(point) < most * NEAR_BEST ||
            figure_median(point, NULL, 0, "cpu/cores") > fewest_cores * CPU_TIE)
            continue;
        const double fewer =
            ranking.cheapest ? requests_in_flight(ranking.cheapest) - requests_in_flight(point) : 1;
        if (fewer > 0 || (fewer == 0 && point_merit(point) > point_merit(ranking.cheapest)))
            ranking.cheapest = point;
    }
    return ranking;
}
