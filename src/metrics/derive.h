/* The figures that follow from others, for a run on one machine and for a merged one alike. */
#pragma once

#include "base/json.h"

/* Sets `durable_seconds`, `write.durable_bytes_per_second` and `efficiency` of a run or a host.
 * `gpus` are the entries of the GPUs that it used, each with its `joules`. */
void derive_figures(json_t *run, const json_t *gpus);
