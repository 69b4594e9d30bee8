#include "compare/levels.h"

#include "base/alloc.h"
#include "base/arith.h"
#include "base/median.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>

enum {
    FEWEST_TO_LEAVE_OUT = 5, /* results of BASE, for the others to show that one lies apart */
    STEP_SURCHARGE = 4,      /* a step elsewhere adds a quarter to the chance of a false alarm */
    HEAVY_TAILS_FREEDOM = 5,
    MOST_PEERS_WORTH = 3, /* points share their days, so many are worth only this many */
};

/* Results can agree exactly, as latencies from a histogram do. */
#define LEAST_VARIANCE 1e-8

/* Of some levels: enough to give their mean and their variance. */
struct sums {
    double count, sum, squares;
};

static void add(struct sums *sums, double log)
{
    *sums = (struct sums){sums->count + 1, sums->sum + log, sums->squares + log * log};
}

static struct sums without(struct sums all, struct sums part)
{
    return (struct sums){all.count - part.count, all.sum - part.sum, all.squares - part.squares};
}

/* Of the results from `first` up to `end` that are not left out. */
static struct sums sums_of(const struct levels *levels, size_t first, size_t end)
{
    struct sums sums = {0};
    for (size_t i = first; i < end; i++)
        if (!levels->items[i].left_out)
            add(&sums, levels->items[i].log);
    return sums;
}

static double mean(struct sums sums)
{
    return sums.sum / sums.count;
}

static struct spread pooled_spread(struct sums a, struct sums b)
{
    const double squares = a.squares - a.sum * mean(a) + b.squares - b.sum * mean(b);
    const double freedom = a.count + b.count - 2;
    return (struct spread){fmax(squares / freedom, LEAST_VARIANCE), (size_t)freedom};
}

static struct sums judged_of_base(const struct levels *levels)
{
    return sums_of(levels, 0, MIN(levels->step, levels->base_count));
}

static struct sums judged_of_new(const struct levels *levels)
{
    return sums_of(levels, MAX(levels->step, levels->base_count), levels->count);
}

struct level level_of_runs(struct sample runs, const char *file)
{
    double *logs = stats_sorted_logs(runs);
    const double variance =
        runs.count > 1 ? stats_squares_about_mean(logs, runs.count) / (double)(runs.count - 1)
                       : NAN;
    const struct level level = {sorted_median(logs, runs.count), variance, runs.count, file, false};
    free(logs);
    return level;
}

/* The stretch of results that lies farthest from the others, of those that were tried. */
struct search {
    struct sums all;
    size_t tried, first, end;
    double t, gap;
};

static void try_stretch(struct search *search, struct sums stretch, size_t first, size_t end)
{
    const struct sums rest = without(search->all, stretch);
    const double gap = fabs(mean(stretch) - mean(rest));
    const double t =
        gap / sqrt(pooled_spread(stretch, rest).variance * (1 / stretch.count + 1 / rest.count));
    search->tried++;
    if (t > search->t)
        *search = (struct search){search->all, search->tried, first, end, t, gap};
}

static bool is_clear(const struct search *search, size_t most_freedom, double threshold,
                     size_t tests)
{
    const size_t freedom = MIN((size_t)search->all.count - 2, most_freedom);
    return search->gap > log1p(threshold) &&
           stats_student_p(search->t, freedom) * (double)tests <= ALPHA;
}

/* A step counts only if most of BASE lies before it. With an earlier step, the results after it
 * give BASE's level. */
static void find_step(struct levels *levels, double threshold, size_t comparisons)
{
    struct search search = {.all = sums_of(levels, 0, levels->count)};
    struct sums later = {0};
    for (size_t i = levels->count - 1; i > 0; i--) {
        if (levels->items[i].left_out)
            continue;
        add(&later, levels->items[i].log);
        if (later.count < search.all.count)
            try_stretch(&search, later, i, levels->count);
    }
    const size_t earliest = levels->base_count / 2 + 1;
    /* A last result on its own may be one bad day, so it must stand out from heavy tails too. */
    const size_t most_freedom = search.first + 1 == levels->count ? HEAVY_TAILS_FREEDOM : SIZE_MAX;
    if (search.first >= earliest &&
        is_clear(&search, most_freedom, threshold,
                 comparisons * STEP_SURCHARGE * (levels->count - earliest)))
        levels->step = search.first;
}

/* Tries each single result of BASE, its first few and its last few. At least half remain. */
static bool leave_out_stretch(struct levels *levels, double threshold, size_t comparisons)
{
    const size_t end = MIN(levels->step, levels->base_count);
    struct search search = {.all = judged_of_base(levels)};
    const double spare = search.all.count - (double)levels->base_count / 2;
    if (search.all.count < FEWEST_TO_LEAVE_OUT || spare < 1)
        return false;
    struct sums earlier = {0};
    for (size_t i = 0; i < end; i++) {
        const struct level *level = &levels->items[i];
        if (level->left_out)
            continue;
        const struct sums later = without(search.all, earlier);
        if (later.count > 1 && later.count < spare)
            try_stretch(&search, later, i, end);
        try_stretch(&search, (struct sums){1, level->log, level->log * level->log}, i, i + 1);
        add(&earlier, level->log);
        if (earlier.count > 1 && earlier.count <= spare)
            try_stretch(&search, earlier, 0, i + 1);
    }
    if (!is_clear(&search, SIZE_MAX, threshold, comparisons * search.tried))
        return false;
    for (size_t i = search.first; i < search.end; i++)
        levels->items[i].left_out = true;
    return true;
}

void levels_segment(struct levels *levels, double threshold, size_t comparisons)
{
    levels->step = levels->base_count;
    find_step(levels, threshold, comparisons);
    while (leave_out_stretch(levels, threshold, comparisons))
        if (levels->step == levels->base_count) /* what was left out may have hidden it */
            find_step(levels, threshold, comparisons);
}

bool levels_is_judged(const struct levels *levels, size_t index)
{
    return !levels->items[index].left_out && (index < levels->base_count) == (index < levels->step);
}

struct sample levels_sample(const struct levels *levels, bool of_new, double *values)
{
    size_t count = 0;
    for (size_t i = 0; i < levels->count; i++)
        if (levels_is_judged(levels, i) && (i >= levels->base_count) == of_new)
            values[count++] = exp(levels->items[i].log);
    return (struct sample){values, count};
}

/* The variance that the noise of its runs alone gives a level, for the results from `first` up to
 * `end`. That of a median is pi/2 times that of a mean. */
static double run_noise(const struct levels *levels, size_t first, size_t end)
{
    double *variances = xcalloc(levels->count, sizeof *variances), share = 0;
    for (size_t i = 0; i < levels->count; i++)
        variances[i] = levels->items[i].run_variance;
    const double typical = fmax(median(variances, levels->count), 0);
    free(variances);
    for (size_t i = first; i < end; i++)
        share += (levels->items[i].runs > 2 ? M_PI_2 : 1) / (double)levels->items[i].runs;
    return typical * share / (double)(end - first);
}

struct spread levels_spread(const struct levels *levels)
{
    struct spread spread = pooled_spread(sums_of(levels, 0, levels->step),
                                         sums_of(levels, levels->step, levels->count));
    spread.variance = fmax(spread.variance, run_noise(levels, 0, levels->count));
    return spread;
}

/* Student's wide tails allow for a spread that came out too low by chance. One that is raised to
 * that of its peers, or to the assumed one, seldom is, and so has more degrees of freedom. */
static struct spread raised_spread(struct spread own, struct peers peers)
{
    const double worth = fmin(sqrt((double)peers.count), MOST_PEERS_WORTH);
    const double least = own.freedom < ENOUGH_FREEDOM ? ASSUMED_SPREAD * ASSUMED_SPREAD : 0;
    return (struct spread){fmax(fmax(own.variance, peers.variance), least),
                           (size_t)(fmax((double)own.freedom, ENOUGH_FREEDOM) * worth)};
}

struct shift levels_shift(const struct levels *levels, struct peers peers)
{
    const struct sums base = judged_of_base(levels), new = judged_of_new(levels);
    const struct spread own = levels_spread(levels), spreads[] = {own, raised_spread(own, peers)};
    /* A NEW of fewer runs than BASE's results have is noisier than their spread shows. */
    const double excess = fmax(0, run_noise(levels, levels->base_count, levels->count) -
                                      run_noise(levels, 0, levels->base_count));
    const double change = mean(new) - mean(base);
    double p = 1, margin = INFINITY;
    for (const struct spread *spread = spreads; spread < spreads + COUNT_OF(spreads); spread++) {
        const double error =
            sqrt(spread->variance / base.count + (spread->variance + excess) / new.count);
        p = fmin(p, stats_student_p(change / error, spread->freedom));
        if (spread == spreads || own.freedom < ENOUGH_FREEDOM)
            margin = fmin(margin, stats_student_critical(spread->freedom) * error);
    }
    return (struct shift){expm1(change), expm1(change - margin), expm1(change + margin), p,
                          sqrt(own.variance)};
}

size_t levels_change_began(const struct levels *levels)
{
    const double before = mean(judged_of_base(levels)), after = mean(judged_of_new(levels));
    size_t first = levels->step;
    while (first > 0 && levels->items[first - 1].left_out &&
           fabs(levels->items[first - 1].log - after) < fabs(levels->items[first - 1].log - before))
        first--;
    return first;
}

double levels_departure(const struct levels *levels, size_t first, size_t count)
{
    struct sums stretch = {0};
    for (size_t i = first; i < first + count; i++)
        add(&stretch, levels->items[i].log);
    return expm1(mean(stretch) - mean(judged_of_base(levels)));
}
