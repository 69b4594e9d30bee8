/*
 * Moves pieces between pinned host memory and the GPU: by the copy engine, by a kernel launched for
 * each batch, or by a persistent kernel. Pieces that adjoin at both ends are joined.
 */
#pragma once

#include "base/operation.h"
#include "gpu/cuda/persistent_kernel.h"

enum batch_copy_method {
    ALL_BY_COPY,
    /* These two launch a kernel for each batch, but copy a small piece that is alone. One stream
     * copies large pieces faster than it launches them, while the kernels of several overlap. */
    LARGE_BY_COPY,
    LARGE_BY_KERNEL,
    ALL_BY_PERSISTENT_KERNEL,
};

struct batch_copy {
    enum batch_copy_method method;
    struct gpu_stream gpu;
    CUfunction kernel;
    struct persistent_kernel persistent;
    struct kernel_piece *ring; /* pinned; for the launches */
    uint32_t mask, first, end; /* of the ring; what lies between is not launched yet */
    uint32_t longest_bytes;    /* of those */
    struct kernel_piece last;  /* which may still grow */
    enum operation last_op;
};

/* At most `piece_limit` pieces may be in flight. Call batch_copy_close after a failure too. */
bool batch_copy_open(struct batch_copy *copy, enum batch_copy_method method, uint32_t piece_limit,
                     struct error *error);
/* Waits for what is in flight, and zeroes it. A zeroed one may be closed. */
void batch_copy_close(struct batch_copy *copy);

/* A read goes from `host` to `device`. For a kernel, `host` is the address that the GPU sees. */
bool batch_copy_add(struct batch_copy *copy, enum operation op, uint8_t *host, uint8_t *device,
                    uint64_t size_bytes, struct error *error);
/* Starts what has been added, as a batch, and gives its ticket. With a limit of one piece, a batch
 * on the stream is waited for at once, and that time is added to `spun_ns`. */
bool batch_copy_send(struct batch_copy *copy, uint64_t *ticket, uint64_t *spun_ns,
                     struct error *error);

/* Batches arrive in the order in which they were sent. */
static inline bool batch_copy_has_arrived(struct batch_copy *copy, uint64_t ticket)
{
    return copy->method == ALL_BY_PERSISTENT_KERNEL
               ? persistent_kernel_passed(&copy->persistent, (uint32_t)ticket)
               : gpu_stream_passed(&copy->gpu, ticket);
}

/* Call this for as long as a batch is waited for. */
static inline bool batch_copy_keep_going(struct batch_copy *copy, struct error *error)
{
    return copy->method != ALL_BY_PERSISTENT_KERNEL ||
           persistent_kernel_keep_going(&copy->persistent, error);
}
