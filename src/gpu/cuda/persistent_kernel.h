/*
 * A kernel that stays on the GPU, and moves pieces as they appear in a ring. Handing them over and
 * learning that they have arrived take no CUDA call, so small groups cost no more than large ones.
 */
#pragma once

#include "gpu/cuda/gpu_stream.h"
#include "gpu/cuda/kernels.h"

/* The number of the first piece: so high that every run wraps it soon, and not just after hours. */
#define RELAY_FIRST_PIECE (UINT32_MAX - 9)

struct relay {
    const struct lane *lane;
    CUfunction kernel;
    struct kernel_relay task;
};

/* The ring is pinned. Call relay_close after a failure too. */
bool relay_open(struct relay *relay, const struct lane *lane, const struct kernel_piece *ring,
                uint32_t mask, struct error *error);
/* The lane must have ended its work. A zeroed relay may be closed. */
void relay_close(struct relay *relay);

/* The pieces before number `end` are ready. */
bool relay_offer(struct relay *relay, uint32_t end, struct error *error);
/* The kernel's shifts are short, so call this all the while that pieces are waited for. */
bool relay_keep_going(struct relay *relay, struct error *error);
/* Whether the pieces before number `end` have arrived. */
bool relay_passed(const struct relay *relay, uint32_t end);
