/* File system calls of the supervisor that may never return. */
#pragma once

#include "base/error.h"

#include <stdatomic.h>
#include <stdint.h>

struct stall_guard {
    void *(*work)(void *context);
    void (*tick)(void *context); /* about ten times a second, on the caller's thread; or NULL */
    void *context;
    const _Atomic uint64_t *progress; /* the work changes it whenever a call returns */
    uint64_t timeout_ns;
};

enum stall_outcome { STALL_NONE, STALL_ABANDONED, STALL_NOT_STARTED };

/* Does the work in a thread. A thread that is abandoned may wake at any time, so all that it uses
 * must then stay allocated. Sets the error unless the work ended. */
enum stall_outcome stall_guard_run(const struct stall_guard *guard, struct error *error);
