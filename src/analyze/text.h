/* An analysis for people. Its length does not grow with the trace. */
#pragma once

#include "analyze/describe.h"

/* `document` is from describe_analysis. Each list shows its `top` busiest entries. */
void analysis_print(const struct analysis *analysis, const json_t *document, size_t top, FILE *out);
