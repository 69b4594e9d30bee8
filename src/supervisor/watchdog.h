/* Tells a runner that hangs from one that is slow. */
#pragma once

#include "iostat/source.h"
#include "runner/run_shm.h"

/* How long a number has stood still. */
struct pulse {
    uint64_t value, quiet_ns;
};

/* Set `shm`, give `workers` a zeroed pulse per worker, and leave the rest zero. */
struct watchdog {
    const struct run_shm *shm;
    struct pulse runner, *workers;
};

/* How long the runner has stood still, or one of its workers: the others must not cover for it.
 * `step_ns` has passed since the last call. During an fsync only the meter shows any life. */
uint64_t watchdog_quiet_ns(struct watchdog *watchdog, enum stage stage,
                           const struct source_meter *meter, uint64_t step_ns);
