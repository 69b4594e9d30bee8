/* The figures of --gpu-load, for a run and each of its GPUs. */
#pragma once

#include "runner/run_shm.h"

/* After summary_add_figures. derive_figures adds the slowdown. */
void gpu_load_add_figures(json_t *run, const struct point *point, const struct run_shm *shm);
