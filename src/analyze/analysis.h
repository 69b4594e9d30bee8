/* All that is counted in a trace. Findings, text, JSON and the exports are drawn from it. */
#pragma once

#include "analyze/phases.h"

enum group { GROUP_FILES, GROUP_THREADS, GROUP_GPUS, GROUPS };

/* Calls of one kind, and what they cost. */
struct cost {
    uint64_t count, bytes, ns;
    uint64_t untimed;
};

struct failure {
    const struct trace_event *first;
    uint64_t count;
};

struct analysis {
    struct arena arena;
    const struct trace *trace;
    bool native;  /* only gpuio's own format tells the API, and failures */
    bool clocked; /* events have their start */
    bool whole;   /* too little is missing to bend rates, order and concurrency */

    struct request *requests;
    size_t request_count;
    struct profile total;
    /* By the trace's files; by its threads; by host, then GPU. Some may be empty. */
    struct profile *profiles[GROUPS];
    size_t profile_counts[GROUPS];
    const char **hosts;
    size_t host_count, gpus_a_host;
    uint32_t *thread_hosts;
    struct phase *phases; /* just one, unless the trace is clocked and whole */
    size_t phase_count;

    struct cost calls[TRACE_APIS][TRACE_OPS]; /* that succeeded */
    struct failure *failures;                 /* by call, API and code; the most frequent first */
    size_t failure_count;
    uint64_t registration_rounds; /* a thread's return to registering, after using its buffers */
    uint64_t *file_sizes_bytes;   /* the most at an open or a close; 0 if unknown */
};

void analysis_make(struct analysis *analysis, const struct trace *trace);
void analysis_free(struct analysis *analysis);

/* The mean number of requests in flight while there is any; NaN where the trace does not tell. */
double analysis_concurrency(const struct analysis *analysis, const struct profile *profile);
/* Of all APIs together. */
struct cost analysis_calls(const struct analysis *analysis, enum trace_op op);

static inline void cost_add(struct cost *cost, const struct trace_event *event)
{
    cost->count++;
    cost->bytes += event_is_request(event) ? event_moved_bytes(event) : 0;
    cost->ns += event_time_ns(event);
    cost->untimed += !event_is_timed(event);
}
