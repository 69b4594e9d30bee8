/* What the kernel's counters under the targets say of the two sides, where they clearly differ. */
#pragma once

#include "base/units.h"
#include "compare/pair.h"

/* An array of {"what", "base", "new"}, all texts. Each `what` starts with "device: ". */
json_t *counters_compare(const struct pair *pair);
