/* From the counters on shared memory to the figures of a run. */
#pragma once

#include "summary/totals.h"

/* `cut_ns` stands in for the end of a worker that never reported one. */
void summary_add_figures(json_t *run, const struct point *point, const struct run_shm *shm,
                         uint64_t cut_ns);

/* How long a stage's window was for these workers: from its start until the last had finished. */
uint64_t summary_window_ns(const struct run_shm *shm, struct worker_set set, enum stage stage,
                           uint64_t cut_ns);
