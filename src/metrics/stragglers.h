/* The ranks, jobs or GPUs that fall behind others with the same work. */
#pragma once

#include "base/json.h"

struct peer {
    const char *name; /* as in "rank 2 on node7" */
    json_t *figures;  /* gets the key `straggler` if it is one */
    bool kept_pace;   /* it moved all that its rate asked for, however little that was */
};

/* Gives the run the warning `straggler` if some lag. `noun` is "rank" or the like, and `suspects`
 * what the user should look at. Returns false where the run is too short to tell. */
bool stragglers_judge(json_t *run, const struct peer *peers, size_t count, const char *noun,
                      const char *suspects);

/* Judges the like jobs of a run, and its GPUs that have like work. `jobs` are the point's. */
void stragglers_judge_parts(json_t *run, const json_t *jobs);

/* Whether every job of the run has a rate, and none fell behind it. */
bool run_kept_pace(const json_t *run);
