#include "supervisor/tracing.h"

#include "mpi/mpi.h"

bool tracing_begin(struct trace_ticket *ticket, const struct plan *plan, struct point *point,
                   struct error *error)
{
    if (!plan->command.trace)
        return true;
    point->trace = ticket;
    const bool started = ticket->session || trace_start(ticket, plan->command.trace,
                                                        &(struct trace_settings){0}, error);
    if (!started)
        *ticket = (struct trace_ticket){0};
    return mpi_agree("trace", started, error);
}
