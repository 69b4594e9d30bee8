/* What bounds a workload, from the runs of `gpuio check`. */
#pragma once

#include "base/json.h"

/* The ways by which a workload is measured. */
enum way { WAY_HOST, WAY_GDS, WAY_BOUNCE, WAY_ALL_GPUS, WAY_COUNT };
extern const char *const way_names[WAY_COUNT];

/* `runs` has the ok run of each way, or NULL. Returns {"way", "bytes_per_second", "iops", "limit",
 * "detail"} for the fastest way to one GPU, else for the host; NULL if nothing was measured. */
json_t *limit_find(const json_t *const runs[static WAY_COUNT], bool in_memory);
/* WAY_GDS or WAY_BOUNCE, whichever was faster; WAY_HOST if neither ran. */
enum way limit_best_way(const json_t *const runs[static WAY_COUNT]);
