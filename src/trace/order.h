#pragma once

#include "trace/trace.h"

/* Sorts by start, keeping the order of ties. Events come in the order of their end, so they are
 * nearly sorted, and then this takes little more than one pass. */
void trace_order_events(struct trace_event *events, size_t count);
