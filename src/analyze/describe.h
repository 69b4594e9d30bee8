/* An analysis as JSON: see docs/analyze.md for the keys. */
#pragma once

#include "analyze/analysis.h"
#include "base/json.h"

#include <stdio.h>

extern const char *const op_names[TRACE_OPS], *const api_names[TRACE_APIS];

/* The document, but for the lists of files, threads and GPUs. */
json_t *describe_analysis(const struct analysis *analysis);
/* One entry of such a list. */
json_t *describe_member(const struct analysis *analysis, enum group group, size_t index);
/* Writes the document with the lists, which are too long to hold as one tree. */
void describe_write(const struct analysis *analysis, const json_t *document, FILE *out);

struct name {
    char text[192];
};

/* "node1 rank 3 pid 80", with those parts that are known and that set it apart. */
struct name name_process(const struct analysis *analysis, size_t thread);
/* The text of a negated errno or cuFile code. */
struct name name_error(int64_t result);
/* NULL if the event has none. */
const char *name_file(const struct analysis *analysis, const struct trace_event *event);
/* "read", "write" or "mixed". */
const char *name_kind(const struct profile *profile);
