/* A planned point as the result holds it. */
#pragma once

#include "plan/plan.h"

/* With no runs yet. */
json_t *describe_point(const struct point *point);
json_t *describe_jobs(const struct point *point);
