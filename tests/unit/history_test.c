#include "telemetry/history.h"

#include <criterion/criterion.h>
#include <math.h>

static json_t *sample_of(double seconds, json_t *watts, json_t *throttled)
{
    return json_pack("{s:f, s:[{s:i, s:o, s:o}]}", "seconds", seconds, "gpus", "index", 3, "watts",
                     watts, "throttled", throttled);
}

static void add(struct history *history, json_t *series, json_t *sample)
{
    json_t *entry = json_object();
    history_add(history, entry, sample);
    json_array_append_new(series, entry);
    json_decref(sample);
}

static const json_t *gpu_of(const json_t *entry)
{
    return json_array_get(json_at(entry, "telemetry/gpus"), 0);
}

Test(history, a_long_series_keeps_its_time_and_its_energy_in_few_samples)
{
    struct history history = {.limit = 8};
    json_t *series = json_array(), *entry = NULL;
    double joules = 0, seconds = 0;
    for (int i = 0; i < 1001; i++) {
        add(&history, series, sample_of(1 + i % 2, json_real(i), json_array()));
        joules += i * (1 + i % 2), seconds += 1 + i % 2;
    }
    size_t i = 0, samples = 0;
    json_array_foreach(series, i, entry) {
        if (!gpu_of(entry))
            continue;
        samples++;
        seconds -= json_number_at(entry, "telemetry/seconds");
        joules -=
            json_number_at(entry, "telemetry/seconds") * json_number_at(gpu_of(entry), "watts");
        cr_assert_eq(json_integer_value(json_at(gpu_of(entry), "index")), 3);
    }
    cr_assert(samples > 4 && samples <= 8);
    cr_assert(seconds == 0 && fabs(joules) < 1);
    cr_assert_not_null(gpu_of(json_array_get(series, 1000)));
    history_free(&history);
    json_decref(series);
}

Test(history, joining_loses_no_throttling_and_takes_no_null_for_zero)
{
    struct history history = {.limit = 2};
    json_t *series = json_array();
    add(&history, series, sample_of(1, json_real(100), json_pack("[s]", "power")));
    add(&history, series, sample_of(1, json_null(), json_pack("[s]", "thermal")));
    add(&history, series, sample_of(1, json_null(), json_null()));
    const json_t *joined = gpu_of(json_array_get(series, 1));
    cr_assert_eq(json_number_at(joined, "watts"), 100);
    cr_assert_eq(json_array_size(json_at(joined, "throttled")), 2);
    cr_assert_null(gpu_of(json_array_get(series, 0)));
    history_free(&history);
    json_decref(series);
}
