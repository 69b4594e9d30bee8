/* Where the runs of one command show themselves while they go on. */
#pragma once

#include "options/options.h"
#include "telemetry/telemetry.h"

struct outlets;

/* `command` must outlive them. No file is touched before the first run. */
struct outlets *outlets_open(const struct options *command, struct error *error);
bool outlets_close(struct outlets *outlets, struct error *error);

/* NULL under --telemetry off. */
struct telemetry *outlets_telemetry(struct outlets *outlets);

/* `inventory` may be NULL. */
void outlets_begin_run(struct outlets *outlets, const struct gpu_inventory *inventory,
                       uint64_t step_ns);
void outlets_add_sample(struct outlets *outlets, const json_t *sample);
/* Posts a frame for `gpuio stats` and, if `is_measuring`, for Prometheus. */
void outlets_show(struct outlets *outlets, const json_t *frame, bool is_measuring);
