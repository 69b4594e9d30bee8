#include "cli/command.h"

static enum status stats_main(const struct arguments *arguments, struct error *error)
{
    (void)arguments;
    error_set(error, STATUS_USAGE, "this build cannot do that yet");
    return error->status;
}

const struct command stats_command = {.name = "stats",
                                      .operands = "",
                                      .summary =
                                          "Show the live counters of a run or a traced program",
                                      .details = "",
                                      .flags = (const struct flag[]){{0}},
                                      .run = stats_main};
