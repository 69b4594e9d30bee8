/* The GPUs, the CPUs and the devices over a window, as the samples of docs/monitor.md. */
#pragma once

#include "iostat/source.h"
#include "telemetry/sampler.h"

/* The kernel counts CPU time in ticks of 10 ms, so a shorter step tells nothing. */
#define TELEMETRY_LEAST_STEP_NS (50 * NS_PER_MS)

enum cpu_state { CPU_USER, CPU_SYSTEM, CPU_IOWAIT, CPU_IDLE, CPU_STEAL, CPU_STATES };

/* A zeroed one is ready. It serves one window after another. */
struct telemetry {
    struct sampler *sampler; /* NULL until a GPU is chosen */
    const struct gpu_info *gpus[GPU_LIMIT];
    size_t gpu_count;
    struct source_meter *meter;
    pid_t runner;
    uint64_t last_ns, cpu_ticks[CPU_STATES];
    double runner_seconds;
    struct throttling {
        uint32_t steps, throttled_steps;
        bool reasons[THROTTLES];
    } throttling[GPU_LIMIT];
};

/* Before each window, and early: NVML takes a while to start. The GPUs must outlive the window. */
void telemetry_choose_gpus(struct telemetry *telemetry, const struct gpu_info *const *gpus,
                           size_t count);
/* The meter has just been started. `runner` is the process that does the IO, or 0. */
void telemetry_open_window(struct telemetry *telemetry, struct source_meter *meter, pid_t runner,
                           uint64_t step_ns);
/* What has happened since the last sample, or NULL if that was only just now. It never waits. */
json_t *telemetry_sample(struct telemetry *telemetry);
void telemetry_close_window(struct telemetry *telemetry);

/* What all the chosen GPUs drew in the closed window, or NaN. */
double telemetry_joules(const struct telemetry *telemetry, uint64_t window_ns);
/* Gives the run the warning `throttled` if it is due for that one of the chosen GPUs. `other_work`
 * names what else ran there, or is NULL. */
void telemetry_warn_of_throttling(const struct telemetry *telemetry, size_t gpu,
                                  const char *other_work, json_t *run);
void telemetry_free(struct telemetry *telemetry);
