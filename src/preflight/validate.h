/* Fits a plan to this machine and checks all of it, before any file is touched. */
#pragma once

#include "dataset/file_plan.h"
#include "placement/placement.h"

/* A point that cannot run is skipped. Fails on a refusal, or if no point is left. `inventory` is
 * NULL if no job may need a GPU. */
bool validate_plan(struct plan *plan, struct placer *placer, const struct gpu_inventory *inventory,
                   struct file_plan *file_plan, struct error *error);
