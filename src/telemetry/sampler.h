/* Reads the GPUs' sensors on a thread of its own, so that a slow or hung NVML holds up nothing. */
#pragma once

#include "gpu/sensors.h"

#include <stddef.h>

struct sampler;

struct sampler *sampler_start(void);
/* For a caller that has no inventory: starts as above, and waits for NVML's list of GPUs. The error
 * says why it is empty. */
struct sampler *sampler_start_listing(struct gpu_inventory *inventory, uint64_t timeout_ns,
                                      struct error *error);

/* Forgets all readings. From here on a GPU is known by its place among these. */
void sampler_choose(struct sampler *sampler, const struct gpu_info *const *gpus, size_t count);
/* Until the window is closed, each GPU is read at least once in each `step_ns`, if NVML keeps up.
 */
void sampler_open_window(struct sampler *sampler, uint64_t step_ns);
void sampler_close_window(struct sampler *sampler);

/* The mean of the readings since the last call, and every throttle among them. */
struct sensor_reading sampler_take(struct sampler *sampler, size_t gpu);
/* The highest figures of any reading in the window. */
struct gpu_users sampler_most_users(struct sampler *sampler, size_t gpu);
/* Over the closed window, which its user measured as `window_ns`. NaN if that is too short for the
 * counter, or if NVML did not answer in time. */
double sampler_joules(struct sampler *sampler, size_t gpu, uint64_t window_ns);

void sampler_stop(struct sampler *sampler);
