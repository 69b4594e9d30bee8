/* The measurements and conclusions of `gpuio check`. */
#pragma once

#include "base/json.h"

#include <stdio.h>

/* The columns have fixed widths, so that each row can be printed as its run ends. */
void check_text_heading(FILE *out);
/* `single_ns` is the latency of one request at a time, or NaN. */
void check_text_row(FILE *out, const char *workload, const char *way, const json_t *run,
                    double single_ns);
/* `check` is the result's key of that name. */
void check_text_conclude(FILE *out, const json_t *check);
