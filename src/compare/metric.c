#include "compare/metric.h"

#include "base/text.h"
#include "metrics/metrics.h"

#include <math.h>
#include <string.h>

const struct metric metrics[] = {
    {"read.bw", "read", "bytes_per_second", false},
    {"read.p99", "read", "latency_ns/p99", true},
    {"write.bw", "write", "bytes_per_second", false},
    {"write.p99", "write", "latency_ns/p99", true},
    {"mixed.bw", "mixed", "bytes_per_second", false},
    {"mixed.p99", "mixed", "latency_ns/p99", true},
    {"transaction.p99", "transaction", "latency_ns/p99", true},
    {"fsync.p99", "fsync", "latency_ns/p99", true},
    {"elapsed", NULL, NULL, true},
};

/* NaN if the run did not measure it. A read-back is a check, and not the load. */
static double metric_value(const json_t *point, const json_t *run, const struct metric *metric)
{
    if (!metric->path)
        return figure_elapsed_ns(point, run);
    const json_t *figures = json_at(run, metric->direction);
    const double value = json_number_at(figures, metric->path);
    if (json_is_true(json_at(figures, "readback")) || value < 0 ||
        (metric->is_latency && value == 0))
        return NAN;
    if (!figures && strcmp(metric->name, "mixed.bw") == 0)
        return run_throughput(run);
    return value;
}

struct sample metric_sample(struct arena *arena, struct pool pool, const struct metric *metric)
{
    double *values = NULL;
    size_t count = 0;
    for (struct run_walk walk = run_walk_start(pool); run_walk_next(&walk);) {
        const double value = metric_value(pool.members[walk.member].point, walk.run, metric);
        if (isfinite(value) && result_outcome(walk.run) == OUTCOME_OK)
            *ARENA_PUSH(arena, values, count) = value;
    }
    return (struct sample){values, count};
}

static bool is_mixed(struct pool pool)
{
    struct run_walk walk = run_walk_start(pool);
    return run_walk_next(&walk) && json_is_object(json_at(walk.run, "mixed"));
}

/* Where one side does not split reads from writes, only their sum can be compared. */
bool metric_applies(const struct metric *metric, const struct pair *pair)
{
    return starts_with(metric->name, "mixed.") == (is_mixed(pair->base) || is_mixed(pair->new));
}
