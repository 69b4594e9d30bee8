/* The reader of gpuio's own trace format. */
#pragma once

#include "trace/trace.h"

/* By the file's first bytes. A pipe is not opened, and is not native. */
bool trace_is_native(const char *path);
/* Fills a zeroed trace from the file and those of its ranks, with events in the order of recording.
 * What is damaged or missing is told in the notes. After a failure too, the trace must be freed. */
bool trace_read_native(struct trace *trace, const char *path, struct error *error);
