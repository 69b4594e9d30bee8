/* What libcufile's counters say that a program should change. */
#pragma once

#include <jansson.h>

/* [{code, message, remedy}]. The report may be NULL. */
json_t *counter_findings(const json_t *report);
