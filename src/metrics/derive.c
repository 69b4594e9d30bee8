#include "metrics/derive.h"

#include "base/units.h"
#include "metrics/metrics.h"

#include <math.h>

/* The kernel writes cached data back for as long as any job runs, so buffered writes are charged
 * the whole window, and direct ones the time of their own jobs. */
static void derive_durable(json_t *run)
{
    const double sync_seconds = json_number_at(run, "sync_seconds");
    json_object_set_new(run, "durable_seconds",
                        json_measure(json_number_at(run, "seconds") + sync_seconds));
    json_t *write = json_at(run, "write");
    if (!json_is_object(write))
        return;
    const double seconds =
        json_number_at(json_number_at(write, "buffered_bytes") > 0 ? run : write, "seconds");
    json_object_set_new(
        write, "durable_bytes_per_second",
        json_measure(json_number_at(write, "durable_bytes") / (seconds + sync_seconds)));
}

static void derive_efficiency(json_t *run, const json_t *gpus)
{
    double joules = json_array_size(gpus) ? 0 : NAN;
    size_t i = 0;
    const json_t *gpu = NULL;
    json_array_foreach(gpus, i, gpu)
        joules += json_number_at(gpu, "joules");
    const double gib = run_bytes(run) / (double)GIB;
    const double cpu_seconds =
        json_number_at(run, "cpu/user_seconds") + json_number_at(run, "cpu/system_seconds");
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
