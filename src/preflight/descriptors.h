/* The limit on open files. */
#pragma once

#include "plan/plan.h"

/* Raises this process's soft limit to the hard one. */
void descriptors_raise_limit(void);
/* Refuses a point whose workers would keep more files open than that. */
bool descriptors_check(const struct point *point, struct error *error);
