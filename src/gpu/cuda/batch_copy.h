/*
 * Moves many pieces between pinned host memory and the GPU in few CUDA calls. Pieces that adjoin at
 * both ends are joined.
 */
#pragma once

#include "gpu/cuda/persistent_kernel.h"

/* The first two launch a kernel for what is sent, but copy a small piece that is alone. One stream
 * copies large pieces faster than it launches them, while the kernels of several overlap. */
enum batch_copy_method { LARGE_BY_COPY, LARGE_BY_KERNEL, ALL_BY_PERSISTENT_KERNEL };

struct batch_copy {
    enum batch_copy_method way;
    const struct gpu_stream *gpu;
    CUfunction kernel;
    struct persistent_kernel persistent;
    struct kernel_piece *ring; /* pinned */
    uint32_t mask, first, end; /* of the ring; what lies between is not launched yet */
    uint32_t longest_bytes;    /* of those */
    struct kernel_piece last;  /* which may still grow */
};

/* At most `piece_limit` pieces may be ahead of the stream. Call batch_copy_close after a failure
 * too. */
bool batch_copy_open(struct batch_copy *copy, const struct gpu_stream *gpu, uint32_t piece_limit,
                     enum batch_copy_method way, struct error *error);
/* The stream must have ended its work. A zeroed batch copy may be closed. */
void batch_copy_close(struct batch_copy *copy);

/* Its addresses are those that the GPU sees. */
bool batch_copy_add(struct batch_copy *copy, struct kernel_piece piece, struct error *error);
/* Queues on the stream, or offers to the persistent kernel, what has been added and is not there
 * yet. */
bool batch_copy_send(struct batch_copy *copy, struct error *error);
