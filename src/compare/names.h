/* The names of workloads. */
#pragma once

#include "compare/grouping.h"

/* Adds to namesakes the options in which they differ, and a number where that is not enough. */
void names_make_unique(struct grouping *grouping);
