/* --resume: takes the finished runs of an earlier result over into a new one. */
#pragma once

#include "base/json.h"
#include "plan/plan.h"

/* Adds to each point the ok runs of the point in `path` that was asked for in the same way. Refuses
 * to lose runs if the result is `saved_to` that file. Every rank calls it; rank 0 reads. */
bool resume_points(const char *path, const char *saved_to, const json_t *result, json_t *points,
                   struct error *error);
/* Refuses the next run of a point whose trial of cuFile chose another engine than its kept runs
 * had. */
bool resume_check_engines(const char *path, const struct point *point, const json_t *described,
                          struct error *error);
