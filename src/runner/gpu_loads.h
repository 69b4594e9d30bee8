/* --gpu-load: a thread for each GPU keeps a kernel running, and times it alone and beside the IO.
 */
#pragma once

#include "runner/run_shm.h"

struct gpu_loads;

/* Returns once each kernel has been timed alone, or the run has stopped. They go on running. Every
 * call below takes NULL, which stands for no load. */
struct gpu_loads *gpu_loads_start(struct run_shm *shm);
/* A launch counts as beside the IO only if all of it lies between these two calls. */
void gpu_loads_open_window(struct gpu_loads *loads);
void gpu_loads_close_window(struct gpu_loads *loads);

struct cpu_time {
    uint64_t user_ns, system_ns;
};
/* What the process has used, less what the threads of the loads have. */
struct cpu_time cpu_time_without_loads(const struct gpu_loads *loads);

void gpu_loads_stop(struct gpu_loads *loads);
