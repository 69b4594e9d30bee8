/* Reads a trace file into memory. */
#pragma once

#include "trace/trace.h"

/* Reads a trace of any format. The files of one traced command's processes and ranks are merged.
 * `layer` is Darshan's module, or NULL for POSIX. Call trace_free after a failure too. */
bool trace_load(struct trace *trace, const char *path, const char *layer, struct error *error);
void trace_free(struct trace *trace);
