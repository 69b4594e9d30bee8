/* Which options cannot go together. */
#pragma once

#include "plan/point.h"

/* Holds for any machine. It is asked again once `auto` has become an engine and a depth. */
bool point_check_rules(const struct point *point, struct error *error);
