/* What a run's bytes cost in CPU time and in energy. */
#pragma once

#include "base/json.h"

#include <stdio.h>

/* Sets `efficiency` of a run that has its figures. `gpu_joules` is NaN if it is not known. */
void efficiency_add(json_t *run, double gpu_joules);
/* "  12.3 GiB/cpu-s  0.0812 GiB/J", as far as they are known. */
void efficiency_print(const json_t *run, FILE *out);
