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
    const double gib = run_bytes(run) / (double)GIB;
    const double cpu_seconds =
        metric_value(run, METRIC_USER_SECONDS) + metric_value(run, METRIC_SYSTEM_SECONDS);
    json_object_set_new(
        run, "efficiency",
        json_pack("{s:o, s:o, s:o}", "gib_per_cpu_second", json_measure(gib / cpu_seconds),
                  "gpu_joules", json_measure(joules), "gib_per_joule", json_measure(gib / joules)));
}

void derive_figures(json_t *run, const json_t *gpus)
{
    derive_durable(run);
    derive_efficiency(run, gpus);
}
