/* --trace, from the supervisor's side. */
#pragma once

#include "plan/plan.h"
#include "trace/writer.h"

/* Refuses outputs that would replace a trace, a model or each other. Changes nothing. */
bool tracing_check(const struct plan *plan, struct error *error);
/* Has the plan's points recorded. The first plan of a command starts the trace, in a zeroed ticket.
 */
bool tracing_begin(struct trace_ticket *ticket, struct plan *plan, struct error *error);
