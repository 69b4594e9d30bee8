/* Where the runs of one command show themselves while they go on. */
#pragma once

#include "options/options.h"
#include "telemetry/telemetry.h"

struct live_exporters;

/* `command` must outlive them. No file is touched before the first run. */
struct live_exporters *exporters_open(const struct options *command, struct error *error);
bool exporters_close(struct live_exporters *exporters, struct error *error);

/* NULL under --telemetry off. */
struct telemetry *exporters_telemetry(struct live_exporters *exporters);

/* `inventory` may be NULL. */
void exporters_begin_run(struct live_exporters *exporters, const struct gpu_inventory *inventory,
                         uint64_t step_ns);
void exporters_add_sample(struct live_exporters *exporters, const json_t *sample);
/* Posts a frame for `gpuio stats` and, if `is_measuring`, for Prometheus. */
void exporters_show(struct live_exporters *exporters, const json_t *frame, bool is_measuring);
