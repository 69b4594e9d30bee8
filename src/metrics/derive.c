#include "metrics/derive.h"

#include "base/units.h"
#include "metrics/metrics.h"

#include <math.h>

/* The kernel writes cached data back for as long as any job runs, so buffered writes are charged
 * the whole window, and direct ones the time of their own jobs. */
static void derive_durable(json_t *run)
{
    const double sync_seconds = metric_value(run, METRIC_SYNC_SECONDS);
    json_object_set_new(run, "durable_seconds",
                        json_measure(metric_value(run, METRIC_SECONDS) + sync_seconds));
    json_t *write = json_at(run, "write");
    if (!json_is_object(write))
        return;
    const double seconds = metric_value(write, METRIC_BUFFERED_BYTES) > 0
                               ? metric_value(run, METRIC_SECONDS)
                               : metric_value(write, METRIC_OPERATION_SECONDS);
    json_object_set_new(
        write, "durable_bytes_per_second",
        json_measure(metric_value(write, METRIC_DURABLE_BYTES) / (seconds + sync_seconds)));
}

static void derive_efficiency(json_t *run, const json_t *gpus)
{
    double joules = json_array_size(gpus) ? 0 : NAN;
    size_t i = 0;
    const json_t *gpu = NULL;
    json_array_foreach(gpus, i, gpu)
        joules += metric_value(gpu, METRIC_JOULES);
    /* Most of the energy then goes into the load's kernel, and none of that is the IO's. */
    const double io_joules = json_object_get(run, "gpu_load") ? NAN : joules;
    const double gib = run_bytes(run) / (double)GIB;
    const double cpu_seconds =
        metric_value(run, METRIC_USER_SECONDS) + metric_value(run, METRIC_SYSTEM_SECONDS);
    json_object_set_new(run, "efficiency",
                        json_pack("{s:o, s:o, s:o}", "gib_per_cpu_second",
                                  json_measure(gib / cpu_seconds), "gpu_joules",
                                  json_measure(joules), "gib_per_joule",
                                  json_measure(gib / io_joules)));
}

static void derive_slowdown(const json_t *holder)
{
    json_t *load = json_at(holder, "gpu_load");
    if (json_is_object(load))
        json_object_set_new(load, "slowdown",
                            json_measure(1 - metric_value(holder, METRIC_LOAD_RATE) /
                                                 metric_value(holder, METRIC_LOAD_ALONE_RATE)));
}

void derive_figures(json_t *run, const json_t *gpus)
{
    derive_durable(run);
    derive_efficiency(run, gpus);
    derive_slowdown(run);
    for (size_t i = 0; i < json_array_size(gpus); i++)
        derive_slowdown(json_array_get(gpus, i));
}
