/* Tells the probes and the trace of each request. Those are the first `count` of the batch. */
#pragma once

#include "runner/probes.h"
#include "runner/worker.h"

static inline bool worker_is_observed(const struct worker *worker)
{
    return probes_attached() || worker->writer.sink;
}

/* `sink` may be NULL. */
void observe_open(struct worker *worker, struct trace_sink *sink);
void observe_submits(struct worker *worker, uint32_t count);
/* `now_ns` is on the stage's clock, which lags the machine's by `paused_ns`. */
void observe_completions(struct worker *worker, uint32_t count, uint64_t now_ns,
                         uint64_t paused_ns);
void observe_call(struct worker *worker, enum operation op, uint32_t file, uint64_t start_ns,
                  uint64_t end_ns);
