/* The counts of a traced program while it runs. They are summed from its trace, each snapshot
 * reading only the records that are new, so watching costs the program nothing. */
#pragma once

#include "base/histogram.h"
#include "trace/trace.h"

#include <sys/types.h>

enum { TRACE_LIVE_GPUS = 128, TRACE_SIZE_CLASSES = 64 };

/* Reads or writes, since the trace began. */
struct trace_flow {
    uint64_t ok, errors, bytes;
    uint64_t sizes[TRACE_SIZE_CLASSES]; /* successes that asked for 2^i to 2^(i+1) - 1 bytes */
    struct histogram latency;           /* of successes; stream requests have none */
};

/* Arrays of two are indexed by TRACE_READ and TRACE_WRITE. */
struct trace_snapshot {
    const char *path, *command; /* of the trace */
    uint64_t elapsed_ns;        /* since it began */
    bool running;               /* whether the process still records */
    struct trace_flow total[2];
    struct trace_flow *gpus[TRACE_LIVE_GPUS]; /* two each, or NULL for a GPU that had no IO */
    uint64_t by_api[TRACE_APIS][2];           /* successes and failures together */
    uint64_t by_op[TRACE_OPS];
    /* Events that are in none of the counts above, which must be said if there are any. */
    uint64_t filtered, dropped;
    bool filters; /* only slow or failed events are kept */
};

/* Follows the whole trace that the process records into: all its processes and ranks. `gpuio trace`
 * becomes the program, so both have one PID. NULL, with STATUS_USAGE, if it is not traced. */
struct trace_live *trace_live_open(pid_t pid, struct error *error);
/* The snapshot holds until the next call. The first call reads all that was recorded so far. */
const struct trace_snapshot *trace_live_snapshot(struct trace_live *live);
void trace_live_close(struct trace_live *live);
