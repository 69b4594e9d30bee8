/* A stream, and numbered marks in it that tell how far it has come. */
#pragma once

#include "gpu/cuda/driver.h"

struct lane {
    CUstream stream;
    CUevent *events; /* mark N is event N modulo the count */
    uint32_t event_count;
    uint64_t marks, passed;
};

/* At most `mark_limit` marks may be ahead of the stream. Call lane_close after a failure too. */
bool lane_open(struct lane *lane, uint32_t mark_limit, struct error *error);
/* A zeroed lane may be closed. */
void lane_close(struct lane *lane);

/* Marks the end of the work queued so far; the mark's number is then `lane->marks`. With a limit of
 * one mark the caller has nothing else to do, so this waits, and adds the time to `spun_ns`. */
bool lane_end_work(struct lane *lane, uint64_t *spun_ns, struct error *error);

static inline bool lane_passed(struct lane *lane, uint64_t mark)
{
    if (mark > lane->passed &&
        cuda.cuEventQuery(lane->events[mark % lane->event_count]) == CUDA_SUCCESS)
        lane->passed = mark;
    return mark <= lane->passed;
}

/* A wait in progress. Start it zeroed. */
struct spin {
    uint64_t start_ns, now_ns, checked_ns, slept_ns;
};

static inline uint64_t spin_cpu_ns(const struct spin *spin)
{
    return spin->now_ns - spin->start_ns - spin->slept_ns;
}

/* One turn of a wait for the lane. Fails if the stream has, since its marks then never come. */
bool lane_spin(const struct lane *lane, struct spin *spin, struct error *error);
