/* What in a trace costs speed, and what to do about it. */
#pragma once

#include "analyze/analysis.h"
#include "base/json.h"

/* An array of {"code", "message", "remedy", "threshold"}. */
json_t *findings_make(const struct analysis *analysis);
