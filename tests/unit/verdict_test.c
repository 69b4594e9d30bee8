/* The judgements of --matrix and of check, on made-up figures. */
#include "base/alloc.h"
#include "metrics/limit.h"
#include "metrics/pairs.h"
#include "result/result.h"

#include <criterion/criterion.h>
#include <math.h>

static json_t *run_of(double bytes_per_second)
{
    return json_pack("{s:s, s:{s:f}, s:[], s:{s:s}}", "status", "ok", "read", "bytes_per_second",
                     bytes_per_second, "warnings", "path", "source", "device");
}

struct measured_pair {
    const char *target, *class;
    double bytes_per_second; /* NaN for a pair with no run */
    char slow;               /* 'y', 'n', or '?' for null */
};

static void assert_marks(const struct measured_pair *pairs, size_t count)
{
    json_t *points = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(
            points,
            json_pack("{s:o, s:s, s:[{s:[{s:s?}]}], s:[o*]}", "name",
                      json_sprintf("read %s gpu=%zu", pairs[i].target, i), "status", "ok", "jobs",
                      "workers", "distance", pairs[i].class, "runs",
                      isnan(pairs[i].bytes_per_second) ? NULL : run_of(pairs[i].bytes_per_second)));
    json_t *matrix = pairs_summarise(points);
    for (size_t i = 0; i < count; i++) {
        const json_t *slow = json_at(json_array_get(matrix, i), "slow");
        cr_assert_eq(json_is_null(slow)   ? '?'
                     : json_is_true(slow) ? 'y'
                                          : 'n',
                     pairs[i].slow, "pair %zu", i);
    }
    json_decref(matrix);
    json_decref(points);
}

Test(pairs, a_far_pair_may_be_slow_but_not_slower_than_its_like)
{
    static const struct measured_pair pairs[] = {{"a", "PIX", 8.6, 'n'}, {"a", "PIX", 8.1, 'n'},
                                                 {"a", "SYS", 2.0, 'n'}, {"a", "SYS", 2.1, 'n'},
                                                 {"a", "SYS", 0.2, 'y'}, {"a", "SYS", NAN, '?'}};
    assert_marks(pairs, COUNT_OF(pairs));
}

Test(pairs, near_pairs_that_a_far_one_beats_are_slow)
{
    static const struct measured_pair pairs[] = {
        {"a", "PIX", 1, 'y'}, {"a", "PIX", 1, 'y'}, {"a", "PHB", 5, '?'}};
    assert_marks(pairs, COUNT_OF(pairs));
}

Test(pairs, targets_are_judged_apart_also_at_unknown_distances)
{
    static const struct measured_pair pairs[] = {
        {"a", "PIX", 1, '?'}, {"b", NULL, 9, 'n'}, {"b", NULL, 5, 'y'}, {"c", "PIX", 9, '?'}};
    assert_marks(pairs, COUNT_OF(pairs));
}

Test(limit, is_the_first_for_which_there_is_evidence)
{
    static const struct {
        double rates[WAY_COUNT], link_share;
        const char *warning, *source;
        bool in_memory;
        const char *way, *limit;
    } cases[] = {
        {{10, 0, 0, 0}, NAN, NULL, "device", false, "host", "storage"},
        {{10, 9, 6, 10}, 0.3, NULL, "device", false, "gds", "storage"},
        {{20, 3, 9, 0}, 0.85, "cpu-bound", "device", false, "bounce", "link"},
        {{20, 3, 9, 0}, 0.3, "cpu-bound", "device", false, "bounce", "cpu"},
        {{20, 3, 9, 0}, 0.3, NULL, "device", false, "bounce", "gpu"},
        {{9, 9, 3, 30}, NAN, NULL, "device", false, "gds", "gpu"},
        {{10, 0, 0, 0}, 0.9, NULL, "page-cache", false, "host", "cache"},
        {{10, 0, 0, 0}, NAN, NULL, "page-cache", true, "host", "memory"},
        {{10, 0, 0, 0}, 2, "above-link-rate", "device", false, "host", "unknown"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_t *owner = json_array();
        const json_t *runs[WAY_COUNT] = {0};
        for (size_t way = 0; way < WAY_COUNT; way++) {
            if (cases[i].rates[way] == 0)
                continue;
            json_t *run = run_of(cases[i].rates[way]);
            json_object_set_new(run, "link",
                                json_pack("{s:o}", "share", json_measure(cases[i].link_share)));
            json_object_set_new(json_at(run, "path"), "source", json_string(cases[i].source));
            if (cases[i].warning)
                result_warn(run, warning_of_code(cases[i].warning), "so it is");
            json_array_append_new(owner, run);
            runs[way] = run;
        }
        json_t *limit = limit_find(runs, cases[i].in_memory);
        cr_assert_str_eq(json_text_at(limit, "way"), cases[i].way, "case %zu", i);
        cr_assert_str_eq(json_text_at(limit, "limit"), cases[i].limit, "case %zu", i);
        json_decref(limit);
        json_decref(owner);
    }
}
