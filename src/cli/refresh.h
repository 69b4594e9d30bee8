/* For commands that sample at an interval until a signal stops them. */
#pragma once

#include "base/error.h"

#include <stdint.h>

#define REFRESH_LEAST_TIME "100ms"

/* False if a signal has asked to stop: see interrupt_catch. */
bool refresh_sleep_until(uint64_t deadline_ns);
/* The exit code. A signal is the usual end, and so has no message. */
enum status refresh_status(bool ok, const struct error *error);
