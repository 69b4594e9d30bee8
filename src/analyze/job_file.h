/* A native job file that approximates a trace's load. No text of the trace goes into it. */
#pragma once

#include "analyze/analysis.h"

#include <stdio.h>

/* Whether the trace shows a load. */
bool job_file_check(const struct analysis *analysis, struct error *error);
void job_file_write(const struct analysis *analysis, FILE *out);
