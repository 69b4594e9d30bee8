/* A stream, and numbered events in it that tell how far it has come. */
#pragma once

#include "gpu/cuda/driver.h"

struct gpu_stream {
    CUstream stream;
    CUevent *events; /* a ring: number N is at N modulo the count */
    uint32_t event_count;
    uint64_t recorded, passed;
};

/* At most `event_limit` events may be ahead of the stream. Call gpu_stream_close after a failure
 * too. */
bool gpu_stream_open(struct gpu_stream *gpu, uint32_t event_limit, struct error *error);
/* A zeroed stream may be closed. */
void gpu_stream_close(struct gpu_stream *gpu);

/* Marks the end of the work queued so far; the event's number is then `recorded`. With a
 * limit of one event the caller has nothing else to do, so this waits, and adds the time to
 * `spun_ns`. */
bool gpu_stream_end_work(struct gpu_stream *gpu, uint64_t *spun_ns, struct error *error);

static inline bool gpu_stream_passed(struct gpu_stream *gpu, uint64_t event)
{
    if (event > gpu->passed &&
        cuda.cuEventQuery(gpu->events[event % gpu->event_count]) == CUDA_SUCCESS)
        gpu->passed = event;
    return event <= gpu->passed;
}

/* A wait in progress. Start it zeroed. */
struct spin {
    uint64_t start_ns, now_ns, checked_ns, slept_ns;
};

static inline uint64_t spin_cpu_ns(const struct spin *spin)
{
    return spin->now_ns - spin->start_ns - spin->slept_ns;
}

/* One turn of a wait for the stream. Fails if the stream has, since its events then never come. */
bool gpu_stream_spin(const struct gpu_stream *gpu, struct spin *spin, struct error *error);
