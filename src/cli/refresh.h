/* For commands that look again and again, until a signal. */
#pragma once

#include "cli/command.h"

#include <stdint.h>

/* Takes a time of 100 ms or more. Leaves `ns` alone if the flag was not given. */
bool refresh_read_time(const struct arguments *arguments, const char *flag, uint64_t *ns,
                       struct error *error);
/* False if a signal has asked to stop: see interrupt_catch. */
bool refresh_sleep_until(uint64_t deadline_ns);
/* The exit code. A signal is the usual end, and so has no message. */
enum status refresh_status(bool ok, const struct error *error);
