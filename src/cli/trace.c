#include "cli/command.h"

static enum status trace_main(const struct arguments *arguments, struct error *error)
{
    (void)arguments;
    error_set(error, STATUS_USAGE, "this build cannot do that yet");
    return error->status;
}

const struct command trace_command = {.name = "trace",
                                      .operands = "",
                                      .summary = "Record another program's IO",
                                      .details = "",
                                      .flags = (const struct flag[]){{0}},
                                      .run = trace_main};
