/*
 * The mathematics of `compare`. It knows samples, and nothing of results. docs/compare.md gives
 * the method and what simulation shows of it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The chance of any false "significant" in a whole comparison, and 1 - an interval's confidence. */
#define ALPHA 0.05

enum { RUNS_NEEDED_LIMIT = 1000 };

/* Values that are finite and not negative, in the order in which they were measured. */
struct sample {
    const double *values;
    size_t count;
};

/* How one sample lies against another. Changes are fractions: -0.18 is 18% lower. */
struct shift {
    double change;    /* Hodges-Lehmann: the median ratio over all pairs of runs */
    double low, high; /* NaN when the runs are too few for an interval */
    double p;         /* Wilcoxon-Mann-Whitney, two-sided, not corrected */
    double spread;    /* the standard deviation of the logarithms, pooled; 0 for single runs */
};

/* Neither sample may be empty. */
struct shift stats_shift(struct sample base, struct sample new);

/* P(U <= u) when both samples come from one distribution. */
double stats_rank_cdf(size_t n, size_t m, double u);

/* The chance that Student's t lies at least this far from 0, and the t for which that is ALPHA. */
double stats_student_p(double t, size_t freedom);
double stats_student_critical(size_t freedom);

/* The logarithms of the values in ascending order, to be freed. */
double *stats_sorted_logs(struct sample sample);
double stats_squares_about_mean(const double *values, size_t count);

/* Holm's correction, in place. */
void stats_holm(double *p, size_t count);

/* Whether any outcome of n runs against m would be significant among `comparisons`. */
bool stats_can_detect(size_t n, size_t m, size_t comparisons);
/* The fewest runs a side for which it would. */
size_t stats_fewest_runs(size_t comparisons);

/* The runs a side that would give a verdict four times in five, if the true change and spread are
 * the ones seen. At most RUNS_NEEDED_LIMIT. */
size_t stats_runs_needed(const struct shift *shift, double threshold, size_t comparisons);

/* The change from the first run to the last along a steady trend that matters at `threshold`,
 * or 0 if there is none. */
double stats_drift(struct sample sample, double threshold);

struct clusters {
    size_t low_count; /* 0: the runs do not fall into two clusters */
    double low, high; /* the median of each */
    size_t period;    /* the runs visit the clusters in a cycle this long, or 0 */
};

struct clusters stats_clusters(struct sample sample, double threshold);
