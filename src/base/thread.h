#pragma once

#include "base/error.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>

/* Starts a thread that takes no signal, so that each still wakes the main thread. */
static inline bool thread_start(pthread_t *thread, void *(*work)(void *), void *argument,
                                struct error *error)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int code = pthread_create(thread, NULL, work, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code == 0 || fail(error, STATUS_FAILED, "cannot start a thread: %s", strerror(code));
}
