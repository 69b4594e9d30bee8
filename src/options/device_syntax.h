/* How options name GPUs, CPUs and storage devices. */
#pragma once

#include "base/alloc.h"
#include "base/error.h"

/* --gpu cuda:1 is the device that cudaSetDevice(1) would choose. */
#define CUDA_ORDINAL_PREFIX "cuda:"

/* Check the spelling of --gpu, --cpus and --near, whatever this machine has. */
bool placement_check_gpu(struct arena *arena, const char **text, struct error *error);
bool placement_check_cpus(struct arena *arena, const char **text, struct error *error);
bool placement_check_near(struct arena *arena, const char **text, struct error *error);

bool gpu_name_is_index(const char *name);
/* The digits of cuda:N, or NULL. */
const char *gpu_name_ordinal(const char *name);
/* Reads N or N-M, and the comma after it. */
bool cpu_list_next(const char **text, unsigned long *first, unsigned long *last);
