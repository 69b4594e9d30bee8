/* The warnings about a run's GPUs: `gpu-shared` and `throttled`. */
#pragma once

#include "plan/point.h"
#include "telemetry/telemetry.h"

/* The telemetry has the point's GPUs in the order of point_gpus, or is NULL. */
void gpu_warnings_check(json_t *run, const struct point *point, const struct telemetry *telemetry);
