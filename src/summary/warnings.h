/* The reasons to doubt a run's figures, as warnings. docs/trust.md gives each rule. */
#pragma once

#include "summary/series.h"

/* What one process can tell of its own run, which has its figures and its path. */
void warnings_check(json_t *run, const struct point *point, const struct run_shm *shm,
                    const struct trail *trail);
/* What only the whole run can tell: that of all ranks, once they are merged. */
void warnings_check_totals(json_t *run, const struct point *point);
/* Part of that, which also holds for the run of one rank. */
void warnings_check_stragglers(json_t *run, const struct point *point);

/* Warns if the throughput changed for good, or stalled. */
void warnings_check_steadiness(json_t *run, const struct trail *trail);
