/*
 * A kernel that stays on the GPU, and moves pieces as they appear in a ring. Handing them over and
 * learning that they have arrived take no CUDA call, so a single block costs no more than a batch.
 */
#pragma once

#include "gpu/cuda/gpu_stream.h"
#include "gpu/cuda/kernels.h"

struct persistent_kernel {
    CUstream stream;
    CUfunction kernel;
    struct kernel_persistent task;
    uint32_t offered; /* the number of the next piece */
    uint32_t moved;   /* the gate's, when it was last read */
};

/* At most `mask` + 1 pieces may be in flight. Call persistent_kernel_close after a failure too. */
bool persistent_kernel_open(struct persistent_kernel *persistent, CUstream stream, uint32_t mask,
                            struct error *error);
/* The stream must have ended its work. A zeroed persistent kernel may be closed. */
void persistent_kernel_close(struct persistent_kernel *persistent);

void persistent_kernel_offer(struct persistent_kernel *persistent, struct kernel_piece piece,
                             bool to_host);
/* Launches the kernel again if it has ended with pieces left. Call it while they are waited for. */
bool persistent_kernel_keep_going(struct persistent_kernel *persistent, struct error *error);

/* Whether the pieces before number `end` have arrived. */
static inline bool persistent_kernel_passed(struct persistent_kernel *persistent, uint32_t end)
{
    if ((int32_t)(persistent->moved - end) < 0)
        persistent->moved = __atomic_load_n(&persistent->task.gate->moved, __ATOMIC_ACQUIRE);
    return (int32_t)(persistent->moved - end) >= 0;
}
