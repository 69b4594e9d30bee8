#include "gpu/cuda/gpu_stream.h"

#include "base/alloc.h"
#include "base/clock.h"

#include <sched.h>
#include <stdlib.h>

/* A wait this long is no longer about latency: let other threads have the core. */
#define YIELD_AFTER_NS (20 * NS_PER_US)
/* From here on it sleeps, for a share of the wait so far that hardly shows in the latency. */
#define SLEEP_AFTER_NS (200 * NS_PER_US)
enum { SLEEP_DIVISOR = 32 };
#define CHECK_EVERY_NS (50 * NS_PER_MS)

bool lane_open(struct lane *lane, uint32_t mark_limit, struct error *error)
{
    *lane = (struct lane){.events = xcalloc(mark_limit, sizeof(CUevent))};
    for (; lane->event_count < mark_limit; lane->event_count++)
        if (!cuda_check(
                cuda.cuEventCreate(&lane->events[lane->event_count], CU_EVENT_DISABLE_TIMING),
                "cuEventCreate", error))
            return false;
    return cuda_check(cuda.cuStreamCreate(&lane->stream, CU_STREAM_NON_BLOCKING), "cuStreamCreate",
                      error);
}

void lane_close(struct lane *lane)
{
    if (lane->stream) {
        cuda.cuStreamSynchronize(lane->stream);
        cuda.cuStreamDestroy(lane->stream);
    }
    for (uint32_t i = 0; i < lane->event_count; i++)
        cuda.cuEventDestroy(lane->events[i]);
    free(lane->events);
}

/* One call, where a mark and its polling are several, each under the driver's one lock. */
static bool drain(struct lane *lane, uint64_t *spun_ns, struct error *error)
{
    const uint64_t start_ns = clock_ns();
    const CUresult result = cuda.cuStreamSynchronize(lane->stream);
    *spun_ns += clock_ns() - start_ns;
    lane->passed = lane->marks;
    return cuda_check(result, "waiting for the GPU", error);
}

bool lane_end_work(struct lane *lane, uint64_t *spun_ns, struct error *error)
{
    lane->marks++;
    if (lane->event_count == 1)
        return drain(lane, spun_ns, error);
    return cuda_check(
        cuda.cuEventRecord(lane->events[lane->marks % lane->event_count], lane->stream),
        "cuEventRecord", error);
}

bool lane_spin(const struct lane *lane, struct spin *spin, struct error *error)
{
    spin->now_ns = clock_ns();
    if (!spin->start_ns)
        spin->start_ns = spin->checked_ns = spin->now_ns;
    const uint64_t waited_ns = spin->now_ns - spin->start_ns;
    if (waited_ns > SLEEP_AFTER_NS) {
        const struct timespec pause = to_timespec(waited_ns / SLEEP_DIVISOR);
        nanosleep(&pause, NULL);
        const uint64_t before_ns = spin->now_ns;
        spin->now_ns = clock_ns();
        spin->slept_ns += spin->now_ns - before_ns;
    } else if (waited_ns > YIELD_AFTER_NS) {
        sched_yield();
    } else {
        cpu_relax();
    }
    if (spin->now_ns - spin->checked_ns < CHECK_EVERY_NS)
        return true;
    spin->checked_ns = spin->now_ns;
    const CUresult state = cuda.cuStreamQuery(lane->stream);
    return state == CUDA_ERROR_NOT_READY || cuda_check(state, "waiting for the GPU", error);
}
