#include "run/tracing.h"

#include "base/file.h"

static bool spares_inputs(const struct options *command, const struct job *job, struct error *error)
{
    for (size_t i = 0; command->trace && i < job->files.count; i++)
        if (file_is_same(command->trace, job->files.items[i]))
            return fail(error, STATUS_USAGE,
                        "%s is both a target and the trace; name another file for one",
                        command->trace);
    const char *input = job->script ? job->script->source : NULL;
    return output_check_apart("json", command->json, input, error) &&
           output_check_apart("csv", command->csv, input, error) &&
           output_check_apart("trace", command->trace, input, error);
}

bool tracing_check(const struct plan *plan, struct error *error)
{
    const struct options *command = &plan->command;
    for (const struct point *point = plan->points; point < plan->points + plan->point_count;
         point++)
        for (size_t i = 0; i < point->job_count; i++)
            if (!spares_inputs(command, &point->jobs[i], error))
                return false;
    const char *const results[] = {command->json, command->csv, command->resume};
    for (size_t i = 0; command->trace && i < COUNT_OF(results); i++)
        if (results[i] && file_is_same(results[i], command->trace))
            return fail(error, STATUS_USAGE,
                        "--trace and the result both name %s; give each a file of its own",
                        command->trace);
    return !command->trace || trace_check(command->trace, error);
}

bool tracing_begin(struct trace_ticket *ticket, struct plan *plan, struct error *error)
{
    if (!plan->command.trace)
        return true;
    for (size_t i = 0; i < plan->point_count; i++)
        plan->points[i].trace = ticket;
    return ticket->path[0] ||
           trace_start(ticket, plan->command.trace, &(struct trace_settings){0}, error);
}
