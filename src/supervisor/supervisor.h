/* One run, from the supervisor's side: it starts a runner, watches it, and sums it up. */
#pragma once

#include "supervisor/run_setting.h"

/* The least that starting CUDA is given, however short --timeout is. */
#define GPU_SETUP_TIMEOUT_NS (20 * NS_PER_SECOND)

/* Always returns a run, whose status says how it went. The point's files are ready. */
json_t *supervise_run(const struct point *point, const struct run_setting *setting);

/* A run that failed before it could start. */
json_t *supervisor_failed_run(const struct error *error);
