#include "compare/stats.h"

#include "base/alloc.h"
#include "base/arith.h"
#include "base/median.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum {
    EXACT_PAIRS = 2500,   /* up to 50 runs a side; the normal approximation serves beyond */
    EXACT_TIED_RUNS = 40, /* of both sides; beyond, ties are too thinly spread to matter */
    DRIFT_RUNS = 500,     /* the cost is quadratic, so a longer sample is thinned */
    LONGEST_CYCLE = 16,
};

/* The efficiency of the rank test against Student's, for normal noise. */
#define RANK_EFFICIENCY (3 / M_PI)
#define POWER 0.8

/* Finite for 0 too, so that a run that moved nothing can still be compared. */
static double finite_log(double value)
{
    return log(fmax(value, 1e-9));
}

double *stats_sorted_logs(struct sample sample)
{
    double *logs = xcalloc(sample.count, sizeof *logs);
    for (size_t i = 0; i < sample.count; i++)
        logs[i] = finite_log(sample.values[i]);
    qsort(logs, sample.count, sizeof *logs, compare_doubles);
    return logs;
}

static double normal_cdf(double z)
{
    return erfc(-z / M_SQRT2) / 2;
}

static double normal_quantile(double probability)
{
    double low = -10, high = 10;
    while (high - low > 1e-9)
        *(normal_cdf((low + high) / 2) < probability ? &low : &high) = (low + high) / 2;
    return low;
}

/* The finite series for whole degrees of freedom: Abramowitz and Stegun, 26.7.3 and 26.7.4. */
double stats_student_p(double t, size_t freedom)
{
    const double angle = atan(fabs(t) / sqrt((double)freedom)), cosine = cos(angle);
    const bool odd = freedom % 2;
    double term = odd ? cosine : 1, sum = 0;
    for (size_t power = odd; power + 2 <= freedom; power += 2) {
        sum += term;
        term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
    }
    return fmax(0, 1 - (odd ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum));
}

double stats_student_critical(size_t freedom)
{
    double low = 1.9, high = 13; /* around those of the normal, and of one degree of freedom */
    while (high - low > 1e-6)
        *(stats_student_p((low + high) / 2, freedom) > ALPHA ? &low : &high) = (low + high) / 2;
    return high;
}

/* The orderings that give each U are the coefficients of the Gaussian binomial, the product over
 * i = 1..n of (1 - q^(m+i)) / (1 - q^i). Each step is scaled so that they sum to 1. */
static double exact_rank_cdf(size_t n, size_t m, size_t u)
{
    double chance[EXACT_PAIRS + 1];
    for (size_t k = 0; k <= u; k++)
        chance[k] = k == 0;
    for (size_t i = 1; i <= n; i++) {
        for (size_t k = u; k >= m + i; k--)
            chance[k] -= chance[k - m - i];
        for (size_t k = i; k <= u; k++)
            chance[k] += chance[k - i];
        for (size_t k = 0; k <= u; k++)
            chance[k] *= (double)i / (double)(m + i);
    }
    double total = 0;
    for (size_t k = 0; k <= u; k++)
        total += chance[k];
    return total;
}

double stats_rank_cdf(size_t n, size_t m, double u)
{
    const double pairs = (double)n * (double)m;
    if (pairs <= EXACT_PAIRS)
        return exact_rank_cdf(MIN(n, m), MAX(n, m), (size_t)fmin(u, pairs));
    return normal_cdf((u + 0.5 - pairs / 2) / sqrt(pairs * (double)(n + m + 1) / 12));
}

/* How many of the pairs' differences an interval may leave out at each end; -1 if even the whole
 * range has too little confidence. */
static double critical_u(size_t n, size_t m)
{
    double passes = -1, fails = ceil((double)n * (double)m / 2);
    while (fails - passes > 1) {
        const double u = floor((passes + fails) / 2);
        *(stats_rank_cdf(n, m, u) <= ALPHA / 2 * (1 + 1e-9) ? &passes : &fails) = u;
    }
    return passes;
}

/* The n * m differences new - base of two sorted samples, which are never written out. */
struct pairs {
    const double *base, *new;
    size_t n, m;
};

struct split {
    double count;        /* of the differences at or under the limit */
    double below, above; /* the nearest difference on each side of it */
};

static struct split split_pairs(const struct pairs *pairs, double limit)
{
    struct split split = {0, -INFINITY, INFINITY};
    for (size_t i = 0, j = 0; i < pairs->n; i++) {
        while (j < pairs->m && pairs->new[j] - pairs->base[i] <= limit)
            j++;
        split.count += (double)j;
        if (j > 0)
            split.below = fmax(split.below, pairs->new[j - 1] - pairs->base[i]);
        if (j < pairs->m)
            split.above = fmin(split.above, pairs->new[j] - pairs->base[i]);
    }
    return split;
}

/* `rank` counts from 0. */
static double nth_difference(const struct pairs *pairs, double rank)
{
    double low = pairs->new[0] - pairs->base[pairs->n - 1];
    double high = pairs->new[pairs->m - 1] - pairs->base[0];
    while (low < high) {
        const double middle = (low + high) / 2;
        const struct split split = split_pairs(pairs, middle < high ? middle : low);
        if (split.count > rank)
            high = split.below;
        else
            low = split.above;
    }
    return low;
}

/* Twice the rank among both samples, so that the mean rank of tied values is a whole number. */
static size_t doubled_rank(const struct pairs *pairs, double value)
{
    size_t rank = 1;
    for (size_t i = 0; i < pairs->n + pairs->m; i++) {
        const double other = i < pairs->n ? pairs->base[i] : pairs->new[i - pairs->n];
        rank += (size_t)(other < value) + (other <= value);
    }
    return rank;
}

/* Latencies from a histogram are often tied, which changes the distribution of U. This counts the
 * ways to deal the ranks that were seen so that those of `base` add up to no more than they did. */
static double tied_rank_cdf(const struct pairs *pairs)
{
    const size_t n = pairs->n;
    size_t ranks[EXACT_TIED_RUNS], seen = 0;
    for (size_t i = 0; i < n + pairs->m; i++) {
        ranks[i] = doubled_rank(pairs, i < n ? pairs->base[i] : pairs->new[i - n]);
        seen += i < n ? ranks[i] : 0;
    }
    const size_t width = seen + 1;
    double *ways =
        xcalloc((n + 1) * width, sizeof *ways); /* by how many are dealt, and their sum */
    ways[0] = 1;
    for (size_t i = 0; i < n + pairs->m; i++)
        for (size_t dealt = MIN(i + 1, n); dealt > 0 && dealt + pairs->m > i; dealt--)
            for (size_t sum = ranks[i] + dealt * (dealt - 1); sum < width; sum++)
                ways[dealt * width + sum] += ways[(dealt - 1) * width + sum - ranks[i]];
    double total = 0;
    for (size_t sum = 0; sum < width; sum++)
        total += ways[n * width + sum];
    free(ways);
    return total * stats_rank_cdf(n, pairs->m, 0);
}

static bool repeats_a_value(const double *sorted, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (sorted[i] == sorted[i - 1])
            return true;
    return false;
}

static double two_sided_p(const struct pairs *pairs)
{
    const double total = (double)pairs->n * (double)pairs->m;
    const double at_most = split_pairs(pairs, 0).count, under = split_pairs(pairs, -DBL_MIN).count;
    const double u = (at_most + under) / 2; /* the pairs in which BASE is higher; a tie is half */
    const bool tied = at_most > under || repeats_a_value(pairs->base, pairs->n) ||
                      repeats_a_value(pairs->new, pairs->m);
    const struct pairs swapped = {pairs->new, pairs->base, pairs->m, pairs->n};
    const double tail = tied && pairs->n + pairs->m <= EXACT_TIED_RUNS
                            ? tied_rank_cdf(u <= total / 2 ? pairs : &swapped)
                            : stats_rank_cdf(pairs->n, pairs->m, ceil(fmin(u, total - u)));
    return fmin(1, 2 * tail);
}

double stats_squares_about_mean(const double *values, size_t count)
{
    double mean = 0, squares = 0;
    for (size_t i = 0; i < count; i++)
        mean += values[i] / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    return squares;
}

struct shift stats_shift(struct sample base, struct sample new)
{
    double *base_logs = stats_sorted_logs(base), *new_logs = stats_sorted_logs(new);
    const struct pairs pairs = {base_logs, new_logs, base.count, new.count};
    const double total = (double)base.count * (double)new.count, middle = (total - 1) / 2;
    const double cut = critical_u(base.count, new.count);
    const double squares = stats_squares_about_mean(base_logs, base.count) +
                           stats_squares_about_mean(new_logs, new.count);
    const struct shift shift = {
        .change = expm1(
            (nth_difference(&pairs, floor(middle)) + nth_difference(&pairs, ceil(middle))) / 2),
        .low = cut < 0 ? NAN : expm1(nth_difference(&pairs, cut)),
        .high = cut < 0 ? NAN : expm1(nth_difference(&pairs, total - 1 - cut)),
        .p = two_sided_p(&pairs),
        .spread = sqrt(squares / fmax(1, (double)(base.count + new.count) - 2)),
    };
    free(base_logs);
    free(new_logs);
    return shift;
}

static int ascending_targets(const void *left, const void *right)
{
    return compare_doubles(*(double *const *)left, *(double *const *)right);
}

void stats_holm(double *p, size_t count)
{
    double **order = xcalloc(count + 1, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = &p[i];
    qsort(order, count, sizeof *order, ascending_targets);
    double highest = 0;
    for (size_t i = 0; i < count; i++) {
        highest = fmax(highest, fmin(1, *order[i] * (double)(count - i)));
        *order[i] = highest;
    }
    free(order);
}

bool stats_can_detect(size_t n, size_t m, size_t comparisons)
{
    return 2 * stats_rank_cdf(n, m, 0) * (double)comparisons <= ALPHA;
}

size_t stats_fewest_runs(size_t comparisons)
{
    size_t runs = 2;
    while (!stats_can_detect(runs, runs, comparisons))
        runs++;
    return runs;
}

size_t stats_runs_needed(const struct shift *shift, double threshold, size_t comparisons)
{
    /* A change beyond the threshold must become significant, and its estimate must stay beyond.
     * For one within it, the interval must shrink until it is clear of the threshold. */
    const double change = log1p(shift->change);
    const double margin = fabs(change - log1p(copysign(fmin(threshold, 0.99), change)));
    const double z_power = normal_quantile(POWER);
    const double z_corrected = normal_quantile(1 - ALPHA / 2 / (double)comparisons);
    const double precision = fabs(shift->change) > threshold
                                 ? fmax((z_corrected + z_power) / fabs(change), z_power / margin)
                                 : (normal_quantile(1 - ALPHA / 2) + z_power) / margin;
    /* The last term is Guenther's allowance for small samples. */
    const double runs = 2 * pow(precision * shift->spread, 2) / RANK_EFFICIENCY +
                        (shift->spread > 0 ? z_corrected * z_corrected / 4 : 0);
    return (size_t)fmin(fmax(ceil(runs), (double)stats_fewest_runs(comparisons)),
                        RUNS_NEEDED_LIMIT);
}

/* Mann and Kendall's test for a trend, and Theil and Sen's slope for its size. */
double stats_drift(struct sample sample, double threshold)
{
    const size_t step = sample.count / DRIFT_RUNS + 1, count = sample.count / step;
    if (count < 4)
        return 0;
    double *slopes = xcalloc(count * (count - 1) / 2, sizeof *slopes);
    size_t used = 0;
    double score = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t j = i + 1; j < count; j++) {
            const double rise =
                finite_log(sample.values[j * step]) - finite_log(sample.values[i * step]);
            score += (rise > 0) - (rise < 0);
            slopes[used++] = rise / (double)(j - i);
        }
    qsort(slopes, used, sizeof *slopes, compare_doubles);
    const double n = (double)count, change = expm1(sorted_median(slopes, used) * (n - 1));
    const double p = 2 * normal_cdf((1 - fabs(score)) / sqrt(n * (n - 1) * (2 * n + 5) / 18));
    free(slopes);
    /* A sweep has many samples, so a small drift needs stronger evidence than a large one. */
    const bool drifts =
        (fabs(change) > 2 * threshold && p < 0.01) || (fabs(change) > threshold && p < 0.001);
    return drifts ? change : 0;
}

static size_t find_period(struct sample sample, double boundary)
{
    for (size_t period = 2; period <= MIN(sample.count / 2, LONGEST_CYCLE); period++) {
        size_t i = period;
        while (i < sample.count &&
               (sample.values[i] < boundary) == (sample.values[i - period] < boundary))
            i++;
        if (i == sample.count)
            return period;
    }
    return 0;
}

/* Two clusters are a gap that matters, and that is clearly wider than both together. An outlier is
 * no cluster: each has at least two runs, and a tenth of all. */
struct clusters stats_clusters(struct sample sample, double threshold)
{
    struct clusters clusters = {0};
    const size_t count = sample.count, fewest = MAX(2, count / 10);
    if (count < 2 * fewest)
        return clusters;
    double *logs = stats_sorted_logs(sample);
    size_t at = fewest;
    for (size_t i = fewest; i + fewest <= count; i++)
        if (logs[i] - logs[i - 1] > logs[at] - logs[at - 1])
            at = i;
    const double gap = logs[at] - logs[at - 1], widths = logs[count - 1] - logs[0] - gap;
    if (gap > log1p(2 * threshold) && gap > (count < 8 ? 3 : 1.25) * widths)
        clusters = (struct clusters){at, exp(sorted_median(logs, at)),
                                     exp(sorted_median(logs + at, count - at)),
                                     find_period(sample, exp(logs[at] - gap / 2))};
    free(logs);
    return clusters;
}
