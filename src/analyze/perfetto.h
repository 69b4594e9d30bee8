/* A timeline in the JSON trace-event format, which Perfetto opens. */
#pragma once

#include "analyze/analysis.h"

#include <stdio.h>

/* The analysis must be clocked. Draws at most `limit` calls, and returns what it says of those
 * that it left out, to be freed; or NULL if there are none. */
char *perfetto_write(const struct analysis *analysis, size_t limit, FILE *out);
