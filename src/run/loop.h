/* What the parts of the worker's loop share. Nothing in them allocates or locks. */
#pragma once

#include "base/clock.h"
#include "run/worker.h"

/* A stage as one worker sees it. All times in the loop are on the stage's clock. */
struct window {
    struct stage_counters *counters;
    struct dir_counters *events; /* NULL outside the measurement */
    struct trainer *trainer;
    uint64_t start_ns, end_ns;
    uint64_t paused_ns; /* by which that clock lags the machine's */
    bool paced, reads_only;
};

/* In worker_stages.c. */
struct window worker_open_measurement(struct worker *worker);

/* When the next request may go, in a load that does not simply keep its depth full. */
struct rhythm {
    double due_ns;       /* from the window's start */
    double fixed_due_ns; /* the same, had the arrivals been fixed */
    uint64_t overtime_end_ns;
    double owed_ns; /* the gaps of the transaction's requests so far */
    uint64_t arrivals;
    uint64_t writes_before_fsync;
    uint32_t last_file, last_written_file;
    bool awaits_time; /* and not a completion */
    bool pauses;      /* nothing more is made until all in flight have completed */
    bool ends_file;
    struct transaction {
        uint64_t start_ns; /* 0 between two */
        uint64_t due_ns, units, bytes;
    } transaction;
};

struct loop {
    struct worker *worker;
    struct window window;
    uint64_t now_ns, done_ns; /* the last look at the clock, and the last completion */
    uint64_t busy_before_ns;
    bool awaits_measurement; /* it warms up until the runner opens that window */
    bool drained;            /* no request is left to make */
    bool plain;              /* it has no rhythm */
    struct rhythm rhythm;
};

void loop_start(struct loop *loop, struct worker *worker, const struct window *window);
/* Makes requests until the load, the time, the leg or the run ends, and waits for them all. */
bool loop_run(struct loop *loop, struct error *error);

static inline uint64_t loop_clock_ns(const struct loop *loop)
{
    return clock_ns() - loop->window.paused_ns;
}

static inline struct request *loop_idle_request(const struct worker *worker)
{
    return (struct request *)worker->idle[worker->idle_count - 1];
}

/* Moves that request, which the load has placed, into the batch, with a slot of the buffer. */
static inline bool loop_add_request(struct loop *loop, uint32_t position, struct error *error)
{
    struct worker *worker = loop->worker;
    struct request *request = loop_idle_request(worker);
    if (request->io.dir == IO_WRITE && !loop->window.reads_only) {
        request->serial = worker->data.issued;
        if (!write_data_take(&worker->data, &worker->load, &request->slot, error))
            return false;
    } else {
        request->serial = request->io.dir == IO_WRITE ? worker->leg.next_serial++ : NO_SERIAL;
        request->io.dir = IO_READ;
        request->slot = payload_take(&worker->payload, IO_READ);
    }
    request->io.buffer_offset = payload_offset(&worker->payload, request->io.dir, request->slot);
    worker->batch[position] = worker->idle[--worker->idle_count];
    return true;
}

/* Counts things that ended now. Latency runs from `due_ns` in a paced window. */
static inline void loop_count(const struct loop *loop, struct dir_counters *counters,
                              uint64_t start_ns, uint64_t due_ns, uint64_t ops, uint64_t bytes)
{
    if (loop->window.paced)
        histogram_record(&counters->service, loop->now_ns - start_ns, ops);
    histogram_record(&counters->latency, loop->now_ns - (loop->window.paced ? due_ns : start_ns),
                     ops);
    if (loop->now_ns <= loop->window.end_ns) {
        counter_add(&counters->ops, ops);
        counter_add(&counters->bytes, bytes);
    }
}

/* In rhythm.c. */

void rhythm_start(struct loop *loop);
/* After the window has changed from one that began at `old_start_ns`. Arrivals go on as they were
 * due, but none is overdue. */
void rhythm_carry_over(struct loop *loop, uint64_t old_start_ns);
/* Fills the batch with the requests that may go now, and returns how many, or -1. */
int32_t rhythm_make_requests(struct loop *loop, struct error *error);
/* Past the window's end. A transaction that has begun is finished, and requests that are overdue
 * are still made for a while, or the slowest would be the ones left out. */
bool rhythm_goes_on(struct loop *loop);
/* When the next request may go; UINT64_MAX if it waits for a completion. */
uint64_t rhythm_deadline_ns(const struct loop *loop);
/* With nothing in flight: does what the pause was for, or waits for the next request's time. */
bool rhythm_rest(struct loop *loop, struct error *error);
/* After the last request. */
bool rhythm_end(struct loop *loop, struct error *error);
