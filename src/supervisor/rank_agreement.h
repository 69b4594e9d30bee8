/* What each rank works out for its own machine, made the same on all. */
#pragma once

#include "dataset/file_plan.h"
#include "placement/placement.h"

/* Refuses what these ranks cannot do, and warns of what they do in vain. */
bool ranks_check_plan(const struct plan *plan, struct error *error);

/* validate_plan, as an exchange. A point that one rank cannot run is skipped by all, and a size
 * that is left to gpuio is the least that any rank finds. If one rank's GPU is in use, all choose
 * their defaults for that. */
bool ranks_validate_plan(struct plan *plan, struct placer *placer,
                         const struct gpu_inventory *inventory, struct file_plan *file_plan,
                         struct error *error);

/* After the trials of cuFile: an `auto` engine is cuFile's only if it is on every rank. */
void ranks_agree_on_engines(struct point *point, struct arena *arena);
/* Gives the point its `gpu_mates`, before its first run. */
void ranks_find_gpu_mates(struct point *point, struct arena *arena);
