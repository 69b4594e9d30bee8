/* From a recipe to points. */
#pragma once

#include "plan/point.h"

struct plan {
    struct arena arena;
    struct options command; /* for the options of SCOPE_COMMAND */
    struct point *points;
    size_t point_count;
};

/* Expands sweeps, phases and paths, and checks every value. Looks at no file and no device. A
 * combination that cannot run gets a skip_reason. The plan keeps nothing of the recipe. */
bool plan_build(struct plan *plan, const struct recipe *recipe, struct error *error);
void plan_free(struct plan *plan);
