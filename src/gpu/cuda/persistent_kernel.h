/*
 * A kernel that stays on the GPU, and moves pieces as they appear in a ring. Handing them over and
 * learning that they have arrived take no CUDA call, so small groups cost no more than large ones.
 */
#pragma once

#include "gpu/cuda/gpu_stream.h"
#include "gpu/cuda/kernels.h"

/* The number of the first piece: so high that every run wraps it soon, and not just after hours. */
#define PERSISTENT_FIRST_PIECE (UINT32_MAX - 9)

struct persistent_kernel {
    const struct gpu_stream *gpu;
    CUfunction kernel;
    struct kernel_persistent task;
};

/* The ring is pinned. Call persistent_kernel_close after a failure too. */
bool persistent_kernel_open(struct persistent_kernel *persistent, const struct gpu_stream *gpu,
                            const struct kernel_piece *ring, uint32_t mask, struct error *error);
/* The stream must have ended its work. A zeroed persistent kernel may be closed. */
void persistent_kernel_close(struct persistent_kernel *persistent);

/* The pieces before number `end` are ready. */
bool persistent_kernel_offer(struct persistent_kernel *persistent, uint32_t end,
                             struct error *error);
/* The kernel's shifts are short, so call this all the while that pieces are waited for. */
bool persistent_kernel_keep_going(struct persistent_kernel *persistent, struct error *error);
/* Whether the pieces before number `end` have arrived. */
bool persistent_kernel_passed(const struct persistent_kernel *persistent, uint32_t end);
