/* One worker's real loop, on a clock that only the test moves and a drive that is a model. */
#pragma once

#include "runner/worker.h"

enum { SIMULATED_REQUESTS = 4096 };

/* Set these after simulation_begin. Times are from the start of the window. */
extern struct drive {
    uint32_t channels;              /* requests that it serves at once; the others queue */
    uint64_t service_ns;            /* of each */
    uint64_t stall_at_ns, stall_ns; /* the whole process stands still for that long */
    uint32_t most_bytes;            /* a larger transfer is short; 0 for no limit */
    uint64_t failing_offset;        /* the request there gets `failure` as its result */
    int64_t failure;
    uint64_t stop_at_ns; /* the run is called off; 0 for never */

    /* What it was given. */
    struct arrival_record {
        uint64_t at_ns, offset;
        uint32_t size_bytes, in_flight; /* before this one */
    } log[SIMULATED_REQUESTS];
    uint32_t count;
} drive;

/* Returns the worker's configuration: 4 KiB reads at depth 1, in order, with no limit. */
struct worker_config *simulation_begin(void);
/* Runs the measurement. */
bool simulation_run(struct error *error);
const struct op_counters *simulation_counters(enum operation op);
const struct stage_counters *simulation_stage(void);
