/* --matrix: every GPU against every target, one pair at a time. */
#pragma once

#include "plan/plan.h"

/* Replaces each point with one for each of its jobs and each GPU that the job may use. Their names
 * end in " gpu=N", and are the same up to there for the pairs of one job. `inventory` is NULL when
 * the plan is for an export. */
bool matrix_expand(struct plan *plan, const struct gpu_inventory *inventory, struct error *error);
