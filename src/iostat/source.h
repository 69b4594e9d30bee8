/* Where a run's bytes came from, by the counters of the devices and network clients under it. */
#pragma once

#include "iostat/meter.h"

/* What the kernel charged the followed process with writing; 0 if that is not known. */
uint64_t source_meter_charged_bytes(const struct source_meter *meter);
/* Sets the run's `devices`, `path.source` and `path.source_reason`, and warns of `page-cache`,
 * `source-unknown` and `rail-imbalance`. `loads` are those given to source_meter_start, now with
 * their bytes. */
void source_meter_report(const struct source_meter *meter, const struct source_load *loads,
                         json_t *run);
