#include "run/efficiency.h"

#include "base/units.h"

#include <math.h>

void efficiency_add(json_t *run, double gpu_joules)
{
    const bool read_later = json_is_true(json_at(run, "read/readback"));
    const double gib = ((read_later ? 0 : fmax(json_number_at(run, "read/bytes"), 0)) +
                        fmax(json_number_at(run, "write/bytes"), 0)) /
                       (double)GIB;
    const double cpu_seconds =
        json_number_at(run, "cpu/user_seconds") + json_number_at(run, "cpu/system_seconds");
    json_object_set_new(run, "efficiency",
                        json_pack("{s:o, s:o, s:o}", "gib_per_cpu_second",
                                  json_measure(gib / cpu_seconds), "gpu_joules",
                                  json_measure(gpu_joules), "gib_per_joule",
                                  json_measure(gib / gpu_joules)));
}
