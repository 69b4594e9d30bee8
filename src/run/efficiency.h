/* What a run's bytes cost in CPU time and in energy. */
#pragma once

#include "base/json.h"

/* Sets `efficiency` of a run that has its figures. `gpu_joules` is NaN if it is not known. */
void efficiency_add(json_t *run, double gpu_joules);
