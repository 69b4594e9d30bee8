/* What an analysis calls operations, processes, errors and files. */
#pragma once

#include "analyze/analysis.h"

extern const char *const op_names[TRACE_OPS], *const api_names[TRACE_APIS];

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
