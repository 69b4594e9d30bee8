/*
 * The mathematics of a comparison in which a side holds several results. The runs of one result
 * share that day's conditions, so a result counts once, at its level: the median of its runs.
 * docs/compare.md gives the method and what simulation shows of it.
 */
#pragma once

#include "compare/stats.h"

/* With fewer degrees of freedom than this, results are assumed to differ by ASSUMED_SPREAD. */
enum { ENOUGH_FREEDOM = 5 };
#define ASSUMED_SPREAD 0.05

struct level {
    double log;          /* of the median of its runs */
    double run_variance; /* of the logarithms of its runs; NaN for a single run */
    size_t runs;
    const char *file;
    bool left_out; /* it lies apart from most of BASE */
};

/* One figure in each result: BASE's in order of time, and then NEW's. There are three or more. */
struct levels {
    struct level *items;
    size_t count, base_count;
    size_t step; /* the first result after the change; `base_count` unless another fits clearly */
};

/* The variance between results, in logarithms. */
struct spread {
    double variance;
    size_t freedom;
};

/* The mean variance of the figures of one name, over the points of a comparison. */
struct peers {
    double variance;
    size_t count;
};

struct level level_of_runs(struct sample runs, const char *file);

/* Sets `step` and `left_out`, so that neither a change within a side nor one bad day passes for
 * the usual spread. */
void levels_segment(struct levels *levels, double threshold, size_t comparisons);
/* Whether the result is among those that are compared: BASE's before the step, NEW's from it on. */
bool levels_is_judged(const struct levels *levels, size_t index);
/* The levels of one side that are judged. `values` has room for all. */
struct sample levels_sample(const struct levels *levels, bool of_new, double *values);

struct spread levels_spread(const struct levels *levels);
/* Student's test, for results that are too few for a rank test. */
struct shift levels_shift(const struct levels *levels, struct peers peers);
/* The first result at NEW's level. */
size_t levels_change_began(const struct levels *levels);
/* How far `count` results from `first` on lie from the judged ones of BASE, as a fraction. */
double levels_departure(const struct levels *levels, size_t first, size_t count);
