/* An analysis as JSON: see docs/analyze.md for the keys. */
#pragma once

#include "analyze/analysis.h"
#include "analyze/names.h"
#include "base/json.h"

#include <stdio.h>

/* The document, but for the lists of files, threads and GPUs. */
json_t *describe_analysis(const struct analysis *analysis);
/* One entry of such a list. */
json_t *describe_member(const struct analysis *analysis, enum group group, size_t index);
/* Writes the document with the lists, which are too long to hold as one tree. */
void describe_write(const struct analysis *analysis, const json_t *document, FILE *out);
