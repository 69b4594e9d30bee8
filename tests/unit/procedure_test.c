/* The driver and tuning, on a model of storage in place of a session. */
#include "base/arith.h"
#include "base/text.h"
#include "procedure/sweep.h"
#include "procedure/tune_space.h"
#include "recipes.h"
#include "result/result.h"
#include "summary/describe.h"

#include <criterion/redirect.h>
#include <math.h>

/* Each request takes 1 ms, and up to `channels` are served at once. The others queue. */
static struct {
    double channels;
    /* Steps are counted from 1. From `slow_step` on, `slow_channels` holds. */
    size_t steps, slow_step, failing_step, refused_step, lucky_step;
    double slow_channels;
} storage;

static struct plan plan;
static struct error error;
static struct driver driver;

static json_t *fake_run(const struct options *options)
{
    json_t *run = json_pack("{s:i, s:[]}", "seconds", 1, "warnings");
    result_set_outcome(run, storage.steps == storage.failing_step ? OUTCOME_FAILED : OUTCOME_OK);
    const double channels = storage.slow_step && storage.steps >= storage.slow_step
                                ? storage.slow_channels
                                : storage.channels;
    const double in_flight =
        (double)options->threads * (options->depth == AUTO ? 1 : (double)options->depth);
    double iops = 1000 * fmin(in_flight, channels);
    const double latency_ns = 1e9 * in_flight / iops;
    if ((double)options->rate_iops > iops)
        json_array_append_new(json_at(run, "warnings"), json_pack("{s:s}", "code", "saturated"));
    else if (options->rate_iops)
        iops = (double)options->rate_iops;
    if (storage.steps == storage.lucky_step)
        iops *= 10;
    json_object_set_new(run, "read",
                        json_pack("{s:f, s:f, s:f, s:{s:f}}", "iops", iops, "bytes", iops * 4096,
                                  "bytes_per_second", iops * 4096, "latency_ns", "p99",
                                  latency_ns));
    return run;
}

static bool fake_run_plan(struct session *session, struct plan *step, struct tries *tries,
                          struct error *refusal)
{
    (void)session;
    if (++storage.steps == storage.refused_step)
        return fail(refusal, STATUS_USAGE, "step %zu is refused", storage.steps);
    if (tries)
        tries->any_ran = true;
    for (const struct point *point = step->points; point < step->points + step->point_count;
         point++) {
        point->jobs->workers =
            arena_alloc(&step->arena, point_options(point)->threads, sizeof(struct worker_plan));
        for (uint64_t i = 0; i < point_options(point)->threads; i++)
            point->jobs->workers[i].parts = 1;
        json_t *described = describe_point(point);
        for (uint64_t i = 0; i < point_options(point)->repeat; i++)
            result_add_run(described, fake_run(point_options(point)));
        json_array_append_new(json_at(driver.result, "points"), described);
    }
    return true;
}

static void begin(void)
{
    cr_redirect_stderr();
    storage.channels = 8;
    driver = (struct driver){.result = result_new(), .run_plan = fake_run_plan, .error = &error};
}

static void end(void)
{
    plan_free(&plan);
    json_decref(driver.result);
}

TestSuite(driver, .init = begin, .fini = end);
TestSuite(tune, .init = begin, .fini = end);

static const json_t *step(const char *option, const char *value)
{
    const char *const flags[][2] = {{"file", "f"}, {"threads", "1"}, {option, value}, {0}};
    return driver_step_recipe(&driver, &(struct recipe){0}, flags, "test");
}

Test(driver, a_refused_step_stops_those_after_it)
{
    storage.refused_step = 2;
    cr_expect_str_eq(json_text_at(step("name", "first"), "name"), "first");
    cr_expect_null(step("name", "second"));
    cr_expect_null(step("name", "third"));
    cr_expect_null(step("bs", "nonsense"));
    cr_expect_eq(storage.steps, 2);
    cr_expect_eq(driver.status, STATUS_USAGE);
    cr_expect_str_eq(error.text, "step 2 is refused");
}

Test(driver, a_procedure_can_stop_on_a_result)
{
    if (json_number_at(json_array_get(json_at(step(NULL, NULL), "runs"), 0), "read/iops") < 2000)
        driver_stop(&driver, &(struct error){.status = STATUS_GATE, .text = "too slow"});
    cr_expect_null(step(NULL, NULL));
    cr_expect_eq(storage.steps, 1);
    cr_expect_eq(driver.status, STATUS_GATE);
    cr_expect_str_eq(error.text, "too slow");
}

Test(driver, failed_gates_and_runs_set_the_exit_code_and_stop_nothing)
{
    storage.failing_step = 3;
    step("expect", "read.iops>2k");
    step("expect", "read.iops>1");
    cr_expect_eq(driver.status, STATUS_GATE);
    step(NULL, NULL);
    cr_expect_not_null(step("expect", "read.iops>3k"));
    cr_expect_eq(driver.status, STATUS_FAILED);
    cr_expect(strstr(error.text, "read.iops>2k failed") &&
                  strstr(error.text, "read.iops>3k failed"),
              "%s", error.text);
}

static void tune(const char *flags)
{
    struct recipe recipe = {0};
    add_settings(&recipe, &recipe.flags, "tune=on file=f size=1g bs=4k");
    add_settings(&recipe, &recipe.flags, flags);
    cr_assert(plan_build(&plan, &recipe, &error) && search_widen(&plan, &recipe, &error), "%s",
              error.text);
    recipe_free(&recipe);
    tune_run_searches(&driver, &plan, false);
}

static const json_t *options_of(const json_t *point)
{
    return json_at(first_job(point), "options");
}

/* The option's value at each step. A second measurement is marked with a star. */
static const char *tried(const char *key)
{
    const char *text = "";
    size_t i = 0;
    const json_t *point = NULL;
    json_array_foreach(json_at(driver.result, "points"), i, point)
        text = arena_printf(&plan.arena, "%s%s%.0f%s", text, i ? " " : "",
                            json_number_at(options_of(point), key),
                            json_array_size(json_at(point, "runs")) == 3 ? "*" : "");
    return text;
}

static const json_t *winner(size_t search)
{
    return json_at(json_array_get(json_at(driver.result, "tune"), search), "winner");
}

static double winning(const char *key)
{
    cr_assert(json_is_object(winner(0)));
    return json_number_at(options_of(json_array_get(json_at(driver.result, "points"),
                                                    (size_t)json_number_at(winner(0), "point"))),
                          key);
}

#define expect_tried(key, values) cr_expect_str_eq(tried(key), values, "tried %s", tried(key))

Test(tune, stops_after_two_steps_without_a_gain)
{
    tune("engine=psync");
    expect_tried("threads", "1 2 4 8 16 32 8*");
    cr_expect_eq(json_number_at(winner(0), "bytes_per_second"), 8000 * 4096);
    cr_expect(strstr(json_text_at(winner(0), "command"), " --threads 8"));
    cr_expect_eq(driver.status, STATUS_OK);
}

Test(tune, a_gain_within_the_noise_does_not_count)
{
    storage.channels = 4.1;
    tune("engine=psync");
    expect_tried("threads", "1 2 4 8 16 8*");
}

Test(tune, climbs_depth_and_then_threads)
{
    tune("engine=io_uring depth=1..4 threads=1..2");
    expect_tried("threads", "1 1 1 2 2*");
    expect_tried("depth", "1 2 4 4 4*");
}

Test(tune, stops_at_an_upper_bound_which_is_no_failure)
{
    tune("engine=psync expect=read.iops<=4k");
    expect_tried("threads", "1 2 4 8 4*");
    cr_expect_eq(driver.status, STATUS_OK);
    cr_expect_str_empty(error.text);
}

Test(tune, climbs_on_to_meet_a_lower_bound)
{
    tune("engine=psync threads=1..4 expect=read.iops>3k");
    expect_tried("threads", "1 2 4 4*");
}

Test(tune, a_list_bounds_the_search_and_is_climbed_in_order)
{
    tune("engine=io_uring threads=1 depth=7,2,5");
    expect_tried("depth", "2 5 7 7*");
}

Test(tune, a_lucky_step_loses_when_it_is_measured_again)
{
    storage.lucky_step = 2;
    tune("engine=psync");
    expect_tried("threads", "1 2 4 8 2* 8*");
    cr_expect_eq(winning("threads"), 8);
}

Test(tune, no_point_that_passes_is_a_failed_gate)
{
    tune("engine=psync,io_uring expect=read.p99<1us");
    expect_tried("threads", "1 1");
    cr_expect(json_is_null(winner(0)));
    cr_expect_eq(driver.status, STATUS_GATE);
    cr_expect(starts_with(error.text, "--tune found no point that passes; ") &&
                  strstr(error.text, "read.p99<1us failed"),
              "%s", error.text);
}

Test(tune, each_value_of_another_sweep_has_its_own_search)
{
    tune("engine=psync threads=1,2 bs=8k,16k");
    expect_tried("bs", "8192 8192 8192* 16384 16384 16384*");
    cr_expect(strstr(json_text_at(winner(1), "command"), " --bs 16k"));
}

Test(tune, a_failed_run_ends_its_climb_and_sets_the_exit_code)
{
    storage.failing_step = 1;
    tune("engine=psync");
    cr_expect_eq(storage.steps, 1);
    cr_expect_eq(driver.status, STATUS_FAILED);
}

Test(tune, a_stop_ends_every_search_and_names_no_winner)
{
    storage.refused_step = 3;
    tune("engine=psync bs=8k,16k");
    cr_expect_eq(storage.steps, 3);
    expect_tried("threads", "1 2");
    cr_expect(json_is_null(winner(0)) && !winner(1));
    cr_expect_str_eq(error.text, "step 3 is refused");
}

Test(tune, a_rate_is_doubled_and_then_bisected)
{
    tune("engine=psync threads=1 rate-iops=300");
    expect_tried("rate_iops", "300 600 1200 849 1010 925 966 987 987*");
    cr_expect(strstr(json_text_at(winner(0), "command"), " --rate-iops 987"));
}

Test(tune, a_rate_is_searched_on_when_the_storage_slows_before_the_second_measurement)
{
    storage.slow_step = 9;
    storage.slow_channels = 0.1;
    tune("engine=psync threads=1 rate-iops=300");
    cr_expect(strstr(tried("rate_iops"), " 987* "));
    cr_expect(winning("rate_iops") > 96 && winning("rate_iops") <= 100, "tried %s",
              tried("rate_iops"));
}

Test(tune, a_bound_that_no_rate_meets_fails_at_the_lowest_rate)
{
    tune("engine=psync threads=1 rate-iops=1m expect=read.p99<1us");
    cr_expect_eq(driver.status, STATUS_GATE);
    cr_expect(strstr(error.text, "rate_iops=977: --expect read.p99<1us failed"), "%s", error.text);
}
