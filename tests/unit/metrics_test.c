#include "metrics/metrics.h"

#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

static struct expectation parsed;
static struct error error;

Test(figure, a_bound_is_read_in_the_unit_of_its_figure)
{
    static const struct {
        const char *text, *path;
        double bound;
    } cases[] = {
        {"read.iops>=100k", "read/iops", 100000},
        {"write.bw > 6g", "write/bytes_per_second", 6.0 * GIB},
        {"read.bw>1.5GiB/s", "read/bytes_per_second", 1.5 * GIB},
        {"read.p99<2ms", "read/latency_ns/p99", 2e6},
        {"read.latency_ns.p99.9<=50us", "read/latency_ns/p99.9", 5e4},
        {"sync<500ms", "sync_seconds", 0.5},
        {"compat<25%", "path/shares/compat", 0.25},
        {"cpu<1.5", "cpu/cores", 1.5},
        {"gib_per_joule>0.25", "efficiency/gib_per_joule", 0.25},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_assert(expectation_parse(cases[i].text, &parsed, &error), "%s", error.text);
        cr_assert_str_eq(parsed.figure.path, cases[i].path);
        cr_assert(parsed.bound == cases[i].bound && !parsed.group, "%s", cases[i].text);
    }
}

Test(figure, a_scope_names_a_group_and_perhaps_one_of_it)
{
    static const char *const cases[][3] = {{"each.job.read.bw>1", "jobs", ""},
                                           {"each.host.read.bw>1", "hosts", ""},
                                           {"gpu.7.read.bw>1", "gpus", "7"},
                                           {"job.read.0.read.bw>1", "jobs", "read.0"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_assert(expectation_parse(cases[i][0], &parsed, &error), "%s", error.text);
        cr_assert_str_eq(parsed.group, cases[i][1]);
        cr_assert_str_eq(parsed.member, cases[i][2]);
        cr_assert_str_eq(parsed.figure.path, "read/bytes_per_second");
    }
}

Test(figure, what_could_be_misread_is_refused)
{
    static const char *const texts[] = {"read.iops",  "read.iops=1", "read.iops>", "iops>1",
                                        "read.p99<2", "read.bw>1ms", "cpu<nan",    "cpu<nan%",
                                        "cpu<inf%",   "cpu>-5%",     "job.cpu<1",  "1<cpu<2"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        cr_expect_not(expectation_parse(texts[i], &parsed, &error), "%s", texts[i]);
}

Test(figure, each_sign_holds_on_its_side_and_never_for_what_was_not_measured)
{
    static const char *const cases[][2] = {{"cpu<2", "y--"},
                                           {"cpu<=2", "yy-"},
                                           {"cpu==2", "-y-"},
                                           {"cpu>=2", "-yy"},
                                           {"cpu>2", "--y"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_assert(expectation_parse(cases[i][0], &parsed, &error));
        for (int value = 1; value <= 3; value++)
            cr_assert_eq(expectation_holds(&parsed, value), cases[i][1][value - 1] == 'y');
        cr_assert_not(expectation_holds(&parsed, NAN));
    }
}

Test(figure, the_median_is_of_the_ok_runs_that_have_the_figure)
{
    json_t *point = json_pack("{s:[{s:s, s:i}, {s:s, s:i}, {s:s, s:n}, {s:s, s:i}]}", "runs",
                              "status", "ok", "seconds", 8, "status", "failed", "seconds", 100,
                              "status", "ok", "seconds", "status", "ok", "seconds", 2);
    cr_assert_eq(figure_median(point, NULL, 0, "seconds"), 5);
    cr_assert(isnan(figure_median(point, "gpus", 0, "seconds")));
    json_decref(point);
}
