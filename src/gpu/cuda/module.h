/* The kernels of kernels.cu, which are loaded once for each GPU. */
#pragma once

#include "gpu/cuda/driver.h"

/* For the GPU that this thread has bound. */
bool module_find_kernel(CUfunction *kernel, const char *name, struct error *error);
/* A grid with a row for each of `count` spans, wide enough for the longest. */
bool module_launch(CUfunction kernel, void *task, uint32_t count, uint32_t longest_bytes,
                   CUstream stream, struct error *error);
