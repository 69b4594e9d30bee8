#include "compare/judge.h"

#include "base/arith.h"
#include "base/median.h"
#include "base/text.h"
#include "compare/steadiness.h"
#include "result/figure.h"

#include <math.h>
#include <string.h>

const char *const verdict_names[] = {"regressed", "missing", "improved", "inconclusive",
                                     "equivalent"};

static const struct metric {
    const char *name, *direction, *path;
    bool is_latency;
} metrics[] = {
    {"read.bw", "read", "bytes_per_second", false},
    {"read.p99", "read", "latency_ns/p99", true},
    {"write.bw", "write", "bytes_per_second", false},
    {"write.p99", "write", "latency_ns/p99", true},
    {"mixed.bw", "mixed", "bytes_per_second", false},
    {"mixed.p99", "mixed", "latency_ns/p99", true},
    {"transaction.p99", "transaction", "latency_ns/p99", true},
    {"elapsed", NULL, NULL, true},
};

/* Why the gate fails, in the order of the output. */
enum failure { FAIL_REGRESSED, FAIL_PATH, FAIL_MISSING, FAIL_TOO_FEW, FAIL_STRICT, FAILURE_COUNT };

static const struct {
    const char *code, *predicate;
} failure_kinds[] = {
    [FAIL_REGRESSED] = {"regressed", "regressed"},
    [FAIL_PATH] = {"path", "lost the p2p path"},
    [FAIL_MISSING] = {"missing", "of BASE did not complete in NEW"},
    [FAIL_TOO_FEW] = {"too-few-runs", "had too few runs for any drop to be detected"},
    [FAIL_STRICT] = {"inconclusive", "stayed inconclusive, which --strict does not accept"},
};

struct test {
    const struct metric *metric;
    size_t pair;
    struct sample base, new;
    struct shift shift;
};

struct judge {
    struct arena arena;
    double threshold;
    bool strict;
    struct test *tests;
    size_t test_count;
    double *corrected_p; /* of each test */
    size_t failed_points[FAILURE_COUNT];
};

/* One point's verdict while it is reached. */
struct finding {
    json_t *point;
    enum verdict verdict;
    bool fails[FAILURE_COUNT];
    size_t runs_needed;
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

static struct sample collect(struct arena *arena, struct pool pool, const struct metric *metric)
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
static bool applies(const struct metric *metric, const struct pair *pair)
{
    return starts_with(metric->name, "mixed.") == (is_mixed(pair->base) || is_mixed(pair->new));
}

static void note(struct finding *finding, const char *code, json_t *message)
{
    json_array_append_new(json_at(finding->point, "notes"),
                          json_pack("{s:s, s:o?}", "code", code, "message", message));
}

static void mark_missing(struct finding *finding, json_t *message)
{
    if (finding->fails[FAIL_MISSING])
        json_decref(message);
    else
        note(finding, "missing", message);
    finding->fails[FAIL_MISSING] = true;
    finding->verdict = MIN(finding->verdict, VERDICT_MISSING);
}

/* What kept the pool from being whole, or NULL. */
static json_t *shortfall(struct pool pool, const char *side)
{
    for (size_t i = 0; i < pool.count; i++) {
        const json_t *point = pool.members[i].point, *culprit = point;
        const char *reason = json_text_at(point, "reason");
        for (size_t j = 0; j < json_array_size(json_at(point, "runs")); j++) {
            const json_t *run = json_array_get(json_at(point, "runs"), j);
            if (result_outcome(run) != OUTCOME_OK && result_outcome(culprit) == OUTCOME_OK)
                culprit = run;
            reason = *reason ? reason : json_text_at(run, "error");
        }
        const char *status = json_text_at(culprit, "status");
        if (result_outcome(culprit) != OUTCOME_OK)
            return json_sprintf("%s in %s%s%s", *status ? status : "no status", side,
                                *reason ? ": " : "", reason);
    }
    return NULL;
}

static void check_completeness(struct finding *finding, const struct pair *pair)
{
    json_t *message = pair->new.count ? shortfall(pair->new, "NEW") : json_string("not in NEW");
    if (message)
        mark_missing(finding, message);
    message = shortfall(pair->base, "BASE");
    if (message)
        note(finding, "base-incomplete", message);
}

/* The share of the ok runs that went peer to peer, or NaN. `other` gets another route, if any. */
static double p2p_share(struct pool pool, const char **other)
{
    double runs = 0, p2p = 0;
    for (struct run_walk walk = run_walk_start(pool); run_walk_next(&walk);) {
        const char *route = json_text_at(walk.run, "path/route");
        if (result_outcome(walk.run) != OUTCOME_OK)
            continue;
        runs++;
        if (strcmp(route, "p2p") == 0)
            p2p++;
        else
            *other = *route ? route : "unknown";
    }
    return runs > 0 ? p2p / runs : NAN;
}

static void check_path(struct finding *finding, const struct pair *pair)
{
    const char *route = NULL;
    const double before = p2p_share(pair->base, &route), after = p2p_share(pair->new, &route);
    if (!(after < before))
        return;
    note(finding, "path",
         json_sprintf("the path was p2p and is now %s%s", route, after > 0 ? " in some runs" : ""));
    finding->fails[FAIL_PATH] = true;
    finding->verdict = VERDICT_REGRESSED;
}

static void check_steadiness(struct finding *finding, const char *side, const char *metric,
                             struct sample sample, double threshold)
{
    char subject[40];
    snprintf(subject, sizeof subject, "%s in %s", metric, side);
    json_t *unsteady = steadiness_check(subject, sample, threshold);
    if (unsteady)
        json_array_append_new(json_at(finding->point, "notes"), unsteady);
}

static void plan_tests(struct judge *judge, struct finding *finding, const struct pair *pair,
                       size_t pair_index)
{
    const size_t tests_before = judge->test_count;
    for (const struct metric *metric = metrics; metric < metrics + COUNT_OF(metrics); metric++) {
        if (!applies(metric, pair))
            continue;
        const struct sample base = collect(&judge->arena, pair->base, metric);
        const struct sample new = collect(&judge->arena, pair->new, metric);
        if (base.count && !new.count && !metric->is_latency)
            mark_missing(finding, json_sprintf("NEW has no %s", metric->name));
        else if (base.count && !new.count && !finding->fails[FAIL_MISSING])
            note(finding, "not-judged", json_sprintf("NEW has no %s to judge", metric->name));
        if (!base.count || !new.count)
            continue;
        *ARENA_PUSH(&judge->arena, judge->tests, judge->test_count) =
            (struct test){metric, pair_index, base, new, stats_shift(base, new)};
        if (!metric->is_latency) {
            check_steadiness(finding, "BASE", metric->name, base, judge->threshold);
            check_steadiness(finding, "NEW", metric->name, new, judge->threshold);
        }
    }
    if (judge->test_count == tests_before)
        mark_missing(finding, json_string("no figure is on both sides"));
}

static double sample_median(struct arena *arena, struct sample sample)
{
    double *copy = arena_alloc(arena, sample.count, sizeof *copy);
    return median(memcpy(copy, sample.values, sample.count * sizeof *copy), sample.count);
}

static void conclude_test(struct judge *judge, struct finding *finding, size_t index)
{
    const struct test *test = &judge->tests[index];
    const struct shift *shift = &test->shift;
    const bool significant = judge->corrected_p[index] <= ALPHA;
    const bool too_few =
        !significant && !stats_can_detect(test->base.count, test->new.count, judge->test_count);
    enum verdict verdict = VERDICT_INCONCLUSIVE;
    size_t runs_needed = 0;
    if (significant && fabs(shift->change) > judge->threshold)
        verdict =
            (shift->change > 0) == test->metric->is_latency ? VERDICT_REGRESSED : VERDICT_IMPROVED;
    else if (!too_few && shift->low >= -judge->threshold && shift->high <= judge->threshold)
        verdict = VERDICT_EQUIVALENT;
    else
        runs_needed = MAX(stats_runs_needed(shift, judge->threshold, judge->test_count),
                          MIN(test->base.count, test->new.count) + 1);

    finding->verdict = MIN(finding->verdict, verdict);
    finding->runs_needed = MAX(finding->runs_needed, runs_needed);
    finding->fails[FAIL_REGRESSED] |= verdict == VERDICT_REGRESSED;
    finding->fails[FAIL_TOO_FEW] |= too_few && !finding->fails[FAIL_MISSING];
    finding->fails[FAIL_STRICT] |= judge->strict && verdict == VERDICT_INCONCLUSIVE;
    json_array_append_new(json_at(finding->point, "metrics"),
                          json_pack("{s:s, s:s, s:o, s:o, s:o, s:f, s:f, s:o, s:o, s:o, s:o, s:o}",
                                    "name", test->metric->name, "verdict", verdict_names[verdict],
                                    "change", json_measure(shift->change), "low",
                                    json_measure(shift->low), "high", json_measure(shift->high),
                                    "p", shift->p, "p_corrected", judge->corrected_p[index], "base",
                                    json_measure(sample_median(&judge->arena, test->base)), "new",
                                    json_measure(sample_median(&judge->arena, test->new)),
                                    "base_runs", json_count(test->base.count), "new_runs",
                                    json_count(test->new.count), "runs_needed",
                                    json_count_if(runs_needed, runs_needed)));
}

static json_t *conclude_point(struct judge *judge, const struct finding *finding)
{
    json_t *point = finding->point;
    json_object_set_new(point, "verdict", json_string(verdict_names[finding->verdict]));
    if (finding->runs_needed)
        json_object_set_new(point, "runs_needed", json_count(finding->runs_needed));
    for (size_t i = 0; i < FAILURE_COUNT; i++) {
        judge->failed_points[i] += finding->fails[i];
        if (finding->fails[i])
            json_array_append_new(json_at(point, "fails"), json_string(failure_kinds[i].code));
    }
    return point;
}

static json_t *list_failures(const struct judge *judge)
{
    json_t *failures = json_array();
    for (size_t i = 0; i < FAILURE_COUNT; i++) {
        const size_t points = judge->failed_points[i];
        char remedy[120] = "";
        if (i == FAIL_TOO_FEW && points)
            snprintf(remedy, sizeof remedy,
                     "; judging %zu figure%s takes at least %zu runs a side (--repeat)",
                     judge->test_count, judge->test_count == 1 ? "" : "s",
                     stats_fewest_runs(judge->test_count));
        if (points)
            json_array_append_new(
                failures, json_pack("{s:s, s:o}", "code", failure_kinds[i].code, "message",
                                    json_sprintf("%zu point%s %s%s", points, points == 1 ? "" : "s",
                                                 failure_kinds[i].predicate, remedy)));
    }
    return failures;
}

void judge_pairs(json_t *comparison, const struct pair *pairs, size_t count, double threshold,
                 bool strict)
{
    struct judge judge = {.threshold = threshold, .strict = strict};
    struct finding *findings = arena_alloc(&judge.arena, count, sizeof *findings);
    for (size_t i = 0; i < count; i++) {
        findings[i].verdict = VERDICT_EQUIVALENT;
        findings[i].point =
            json_pack("{s:o, s:n, s:n, s:[], s:[], s:[]}", "name", json_text(pairs[i].name),
                      "verdict", "runs_needed", "fails", "notes", "metrics");
        check_completeness(&findings[i], &pairs[i]);
        check_path(&findings[i], &pairs[i]);
        plan_tests(&judge, &findings[i], &pairs[i], i);
    }
    judge.corrected_p = arena_alloc(&judge.arena, judge.test_count, sizeof *judge.corrected_p);
    for (size_t i = 0; i < judge.test_count; i++)
        judge.corrected_p[i] = judge.tests[i].shift.p;
    stats_holm(judge.corrected_p, judge.test_count);
    for (size_t i = 0; i < judge.test_count; i++)
        conclude_test(&judge, &findings[judge.tests[i].pair], i);

    json_t *points = json_array();
    enum verdict verdict = VERDICT_EQUIVALENT;
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(points, conclude_point(&judge, &findings[i]));
        verdict = MIN(verdict, findings[i].verdict);
    }
    json_t *failures = list_failures(&judge);
    json_object_set_new(comparison, "verdict", json_string(verdict_names[verdict]));
    json_object_set_new(comparison, "passed", json_boolean(json_array_size(failures) == 0));
    json_object_set_new(comparison, "comparisons", json_count(judge.test_count));
    json_object_set_new(comparison, "failures", failures);
    json_object_set_new(comparison, "points", points);
    arena_free(&judge.arena);
}
