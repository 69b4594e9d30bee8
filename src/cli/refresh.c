#include "cli/refresh.h"

#include "base/clock.h"
#include "base/interrupt.h"

#include <poll.h>

bool refresh_sleep_until(uint64_t deadline_ns)
{
    const sigset_t stopping = interrupt_signals();
    sigset_t before;
    pthread_sigmask(SIG_BLOCK, &stopping, &before); /* so that none comes just before the sleep */
    while (!interrupt_signal() && ns_until(deadline_ns)) {
        const struct timespec left = to_timespec(ns_until(deadline_ns));
        ppoll(NULL, 0, &left, &before);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return !interrupt_signal();
}

enum status refresh_status(bool ok, const struct error *error)
{
    if (!ok)
        return error->status;
    return interrupt_signal() ? (enum status)(STATUS_SIGNAL + interrupt_signal()) : STATUS_OK;
}
