/* How much distinct data a point's jobs go over, and whether a cache could hold it. */
#pragma once

#include "runner/run_shm.h"

/* This rank's share of the bytes in the job's ranges. Ranges that are in `counted`, an object, are
 * left out, and the job's are added to it. */
double working_set_bytes(const struct job *job, json_t *counted);

/* Warns of `small-working-set`. */
void working_set_check(json_t *run, const struct point *point, const struct run_shm *shm);
