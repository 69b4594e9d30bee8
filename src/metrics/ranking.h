/* Which points of a result did best. Each function looks at medians over a point's ok runs. */
#pragma once

#include "metrics/metrics.h"

/* Of both directions together; NaN if the point has no ok run. */
double point_throughput(const json_t *point);
/* What points compete by: the throughput, over the elapsed time where there is one. Buffered writes
 * count with their final fsync. */
double point_merit(const json_t *point);
/* Whether any run fell behind its rate. */
bool point_is_saturated(const json_t *point);
/* The latency of the slower direction. */
double point_latency_ns(const json_t *point, enum metric latency);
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
