/* The reasons to doubt a run's figures, as warnings. docs/trust.md gives each rule. */
#pragma once

#include "base/json.h"
#include "runner/run_shm.h"

enum { TRAIL_LIMIT = 256 };

/* The totals at even steps of a run, finer than its series, for judging steadiness. */
struct trail {
    struct trail_mark {
        double seconds, ops, bytes; /* since the window opened */
    } marks[TRAIL_LIMIT];
    uint32_t count;
    double step_seconds;
    double longest_wait_seconds; /* between two looks: long only if the supervisor was suspended */
};

/* What one process can tell of its own run, which has its figures and its path. */
void warnings_check(json_t *run, const struct point *point, const struct run_shm *shm,
                    const struct trail *trail);
/* What only the whole run can tell: that of all ranks, once they are merged. */
void warnings_check_totals(json_t *run, const struct point *point);
/* Part of that, which also holds for the run of one rank. */
void warnings_check_stragglers(json_t *run, const struct point *point);

/* Warns if the throughput changed for good, or stalled. */
void warnings_check_steadiness(json_t *run, const struct trail *trail);
