#include "cli/command.h"

static enum status monitor_main(const struct arguments *arguments, struct error *error)
{
    (void)arguments;
    error_set(error, STATUS_USAGE, "this build cannot do that yet");
    return error->status;
}

const struct command monitor_command = {.name = "monitor",
                                        .operands = "",
                                        .summary =
                                            "Record GPU, CPU and device figures, with no load",
                                        .details = "",
                                        .flags = (const struct flag[]){{0}},
                                        .run = monitor_main};
