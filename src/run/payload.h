/*
 * A worker's buffer and what is in it: the data to write, and the checking of what was read.
 *
 * The buffer is cut into slots of one block, some for reads and the rest for writes. They are
 * handed out in rotation, so that requests made together lie side by side, and so that data which
 * is filled once repeats only after all the write slots. To scatter requests, only every other slot
 * is used, and at random.
 */
#pragma once

#include "base/slots.h"
#include "run/board.h"

/* Completed reads whose slots are held until the GPU has checked them. */
struct held_reads {
    struct pattern_span *spans;
    uint32_t *files;
    uint32_t count;
};

struct payload {
    struct buffer buffer;
    struct slots free_slots[IO_DIRS];
    uint32_t next_slot[IO_DIRS];
    uint64_t start_bytes[IO_DIRS];
    uint32_t block_bytes;
    bool scatter;
    uint64_t draws;

    struct arena arena;
    const struct board *board;
    const struct worker_orders *orders;
    struct worker_counters *counters;
    struct gpu_pattern *kernels; /* NULL for host memory */
    struct pattern_span *to_fill;
    struct held_reads gathering, checking;
};

/* How many read slots `--verify` needs on a GPU, where a check overlaps the next reads. */
static inline uint32_t payload_checked_slots(uint32_t depth)
{
    return 3 * depth;
}

/* Call payload_close after a failure too. */
bool payload_open(struct payload *payload, const struct board *board, uint32_t worker,
                  struct error *error);
void payload_close(struct payload *payload);

/* Gives the request a place in the buffer, and returns its slot. */
static inline uint32_t payload_take(struct payload *payload, struct io_request *request)
{
    const enum io_dir dir = request->dir;
    const uint32_t slot = slots_take(&payload->free_slots[dir], payload->next_slot[dir]);
    payload->next_slot[dir] =
        payload->scatter
            ? (uint32_t)(random_share(&payload->draws) * payload->free_slots[dir].count)
            : slot + 1;
    request->buffer_offset = payload->start_bytes[dir] + (uint64_t)slot * payload->block_bytes;
    return slot;
}

static inline void payload_give(struct payload *payload, enum io_dir dir, uint32_t slot)
{
    slots_give(&payload->free_slots[dir], slot);
}

/* Puts the pattern into the slots of the writes among the requests. */
bool payload_fill(struct payload *payload, struct io_request *const *requests, uint32_t count,
                  struct error *error);
/* Checks a completed read, now or a little later, and then gives its slot back. */
bool payload_verify(struct payload *payload, const struct io_request *request, struct error *error);
/* Ends the checks that are outstanding. */
bool payload_settle(struct payload *payload, struct error *error);
