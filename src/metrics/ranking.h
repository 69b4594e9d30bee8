/* Which points of a result did best. Each function looks at medians over a point's ok runs. */
#pragma once

#include "base/json.h"

/* Of both directions together; NaN if the point has no ok run. */
double point_throughput(const json_t *point);
double point_iops(const json_t *point);
/* The time that a model, a replay or --elapsed took; NaN for any other point. */
double point_elapsed_ns(const json_t *point);
/* What points compete by: the throughput, over that time where there is one. Buffered writes count
 * with their final fsync. */
double point_merit(const json_t *point);
/* The p99 of its transactions, or NaN. */
double point_transaction_ns(const json_t *point);
/* Whether any run fell behind its rate. */
bool point_is_saturated(const json_t *point);
/* Half the distance from the slowest run to the fastest, as a share of the median. */
double point_spread(const json_t *point);
/* The worse direction's latency; `key` is "p99" or the like. */
double point_latency_ns(const json_t *point, const char *key);
/* A point of just that job, with its figures as the runs: for the functions above. To be freed. */
json_t *point_of_job(const json_t *point, size_t job);
/* Whether it is ok, moved data and passed its gates. */
bool point_qualifies(const json_t *point);

struct ranking {
    const json_t *best;     /* the most merit among the ok points that passed their gates */
    const json_t *cheapest; /* within 5% of that: the fewest CPU cores, then requests in flight */
};

/* Both are NULL if no point qualifies. A saturated one competes only if all are. */
struct ranking rank_points(const json_t *points);
