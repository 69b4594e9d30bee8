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

bool gpu_stream_open(struct gpu_stream *gpu, uint32_t event_limit, struct error *error)
{
    *gpu = (struct gpu_stream){.events = xcalloc(event_limit, sizeof(CUevent))};
    for (; gpu->event_count < event_limit; gpu->event_count++)
        if (!cuda_check(cuda.cuEventCreate(&gpu->events[gpu->event_count], CU_EVENT_DISABLE_TIMING),
                        "cuEventCreate", error))
            return false;
    return cuda_check(cuda.cuStreamCreate(&gpu->stream, CU_STREAM_NON_BLOCKING), "cuStreamCreate",
                      error);
}

void gpu_stream_close(struct gpu_stream *gpu)
{
    if (gpu->stream) {
        cuda.cuStreamSynchronize(gpu->stream);
        cuda.cuStreamDestroy(gpu->stream);
    }
    for (uint32_t i = 0; i < gpu->event_count; i++)
        cuda.cuEventDestroy(gpu->events[i]);
    free(gpu->events);
}

/* One call, where an event and its polling are several, each under the driver's one lock. */
static bool drain(struct gpu_stream *gpu, uint64_t *spun_ns, struct error *error)
{
    const uint64_t start_ns = clock_ns();
    const CUresult result = cuda.cuStreamSynchronize(gpu->stream);
    *spun_ns += clock_ns() - start_ns;
    gpu->passed = gpu->recorded;
    return cuda_check(result, "waiting for the GPU", error);
}

bool gpu_stream_end_work(struct gpu_stream *gpu, uint64_t *spun_ns, struct error *error)
{
    gpu->recorded++;
    if (gpu->event_count == 1)
        return drain(gpu, spun_ns, error);
    return cuda_check(
        cuda.cuEventRecord(gpu->events[gpu->recorded % gpu->event_count], gpu->stream),
        "cuEventRecord", error);
}

bool gpu_stream_spin(const struct gpu_stream *gpu, struct spin *spin, struct error *error)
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
    const CUresult state = cuda.cuStreamQuery(gpu->stream);
    return state == CUDA_ERROR_NOT_READY || cuda_check(state, "waiting for the GPU", error);
}
