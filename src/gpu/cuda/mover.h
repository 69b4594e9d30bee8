/*
 * Moves many pieces between pinned host memory and the GPU in few CUDA calls. Pieces that adjoin at
 * both ends are joined. They go by one launch of a kernel, but a small one that is alone is copied.
 */
#pragma once

#include "gpu/cuda/kernels.h"
#include "gpu/cuda/lane.h"

/* One stream copies large pieces faster than it launches them. The kernels of several overlap. */
enum large_pieces { LARGE_BY_COPY, LARGE_BY_KERNEL };

struct mover {
    enum large_pieces large;
    const struct lane *lane;
    CUfunction kernel;
    struct kernel_piece *ring; /* pinned */
    uint32_t mask, first, end; /* of the ring; what lies between is not launched yet */
    uint32_t longest_bytes;    /* of those */
    struct kernel_piece last;  /* which may still grow */
};

/* At most `piece_limit` pieces may be ahead of the lane. Call mover_close after a failure too. */
bool mover_open(struct mover *mover, const struct lane *lane, uint32_t piece_limit,
                enum large_pieces large, struct error *error);
/* The lane must have ended its work. A zeroed mover may be closed. */
void mover_close(struct mover *mover);

/* Its addresses are those that the GPU sees. */
bool mover_add(struct mover *mover, struct kernel_piece piece, struct error *error);
/* Queues on the lane what has been added and is not there yet. */
bool mover_send(struct mover *mover, struct error *error);
