/* What a run's writes will put into its files, and how they may meet there. */
#pragma once

#include "plan/plan.h"
#include "runner/run_shm.h"
#include "target/target_type.h"

/* A new data seed, the same on all ranks. */
uint64_t write_plan_draw_seed(void);

/* A job that rewrites the whole file keeps the new pattern that it was given, so that any block
 * left from before shows as stale in a later check. Any other takes the file's pattern, or the file
 * could not be checked as a whole. `is_shared` says that another job of the point uses the file
 * too. */
void write_plan_choose_pattern(struct job *job, size_t file, const struct target *target,
                               bool is_shared);

struct write_traits write_plan_traits(const struct point *point);
/* The stamp of the job's writes, without their worker and serial number. */
struct stamp write_plan_stamp(const struct point *point, const struct job *job,
                              struct write_traits traits);
