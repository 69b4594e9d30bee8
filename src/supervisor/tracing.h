/* --trace, from the supervisor's side. */
#pragma once

#include "plan/plan.h"
#include "trace/writer.h"

/* Has the point recorded, once its files are ready: the command's first run starts the trace, in a
 * zeroed ticket, and replaces the earlier one. Every rank calls it. */
bool tracing_begin(struct trace_ticket *ticket, const struct plan *plan, struct point *point,
                   struct error *error);
