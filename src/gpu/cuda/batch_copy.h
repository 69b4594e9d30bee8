/*
 * Moves many pieces between pinned host memory and the GPU in few CUDA calls. Pieces that adjoin at
 * both ends are joined.
 */
#pragma once

#include "gpu/cuda/persistent_kernel.h"

/* The first two launch a kernel for what is sent, but copy a small piece that is alone. One stream
 * copies large pieces faster than it launches them, while the kernels of several overlap. */
enum mover_way { LARGE_BY_COPY, LARGE_BY_KERNEL, ALL_BY_RELAY };

struct mover {
    enum mover_way way;
    const struct lane *lane;
    CUfunction kernel;
    struct relay relay;
    struct kernel_piece *ring; /* pinned */
    uint32_t mask, first, end; /* of the ring; what lies between is not launched yet */
    uint32_t longest_bytes;    /* of those */
    struct kernel_piece last;  /* which may still grow */
};

/* At most `piece_limit` pieces may be ahead of the lane. Call mover_close after a failure too. */
bool mover_open(struct mover *mover, const struct lane *lane, uint32_t piece_limit,
                enum mover_way way, struct error *error);
/* The lane must have ended its work. A zeroed mover may be closed. */
void mover_close(struct mover *mover);

/* Its addresses are those that the GPU sees. */
bool mover_add(struct mover *mover, struct kernel_piece piece, struct error *error);
/* Queues on the lane, or offers to the relay, what has been added and is not there yet. */
bool mover_send(struct mover *mover, struct error *error);
