#include "dataset/stall.h"

#include "base/arith.h"
#include "base/clock.h"
#include "base/interrupt.h"
#include "base/thread.h"

#include <time.h>

#define TICK_NS (100 * NS_PER_MS)
/* A --timeout that suits small requests is too short for megabytes and an fsync. */
#define LEAST_TIMEOUT_NS (3 * NS_PER_SECOND)

static bool join_within_tick(pthread_t thread)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const struct timespec deadline =
        to_timespec((uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec + TICK_NS);
    return pthread_timedjoin_np(thread, NULL, &deadline) == 0;
}

/* Ticks are counted in place of time, so that a suspended process does not seem stalled. */
enum stall_outcome stall_guard_run(const struct stall_guard *guard, struct error *error)
{
    pthread_t thread;
    if (!thread_start(&thread, guard->work, guard->context, error))
        return STALL_NOT_STARTED;
    for (uint64_t quiet_ns = 0, seen = *guard->progress; !join_within_tick(thread);) {
        const uint64_t progress = *guard->progress;
        quiet_ns = progress == seen ? quiet_ns + TICK_NS : 0;
        seen = progress;
        if (quiet_ns >= MAX(interrupt_signal() ? 0 : guard->timeout_ns, LEAST_TIMEOUT_NS)) {
            pthread_detach(thread);
            error_set(error, STATUS_FAILED,
                      "nothing completed for %.3g s; check the storage, or raise --timeout",
                      to_seconds(quiet_ns));
            return STALL_ABANDONED;
        }
        if (guard->tick)
            guard->tick(guard->context);
    }
    return STALL_NONE;
}
