#include "cli/command.h"

static enum status analyze_main(const struct arguments *arguments, struct error *error)
{
    (void)arguments;
    error_set(error, STATUS_USAGE, "this build cannot do that yet");
    return error->status;
}

const struct command analyze_command = {.name = "analyze",
                                        .operands = "",
                                        .summary = "Profile a trace",
                                        .details = "",
                                        .flags = (const struct flag[]){{0}},
                                        .run = analyze_main};
