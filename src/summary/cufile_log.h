/* The log that libcufile writes for one run, in an unnamed file. */
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <stdint.h>

/* Adds the first error lines from `start` on. */
void cufile_log_quote(int log_fd, int64_t start, struct error *error);

/* The counters that the library logs as it closes, as diagnose/counters.h reads them; or NULL. */
json_t *cufile_log_report(int log_fd);
