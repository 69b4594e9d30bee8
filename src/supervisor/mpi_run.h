/* One run on every rank: they pass each stage together, and one that fails ends it for all. */
#pragma once

#include "supervisor/supervisor.h"

/* In place of watch_run. Rank 0 gets the merged run, and the others get its totals. */
json_t *joint_run(const struct point *point, const struct watch_setting *setting);

/* A run without what grows with the number of ranks, which only rank 0 needs. */
json_t *joint_run_totals(const json_t *run);
