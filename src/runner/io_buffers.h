/*
 * A worker's buffer, cut into slots of one block: some for reads and the rest for writes. They are
 * handed out in rotation, so that requests made together lie side by side, and so that data which
 * is filled once repeats only after all the write slots. To scatter requests, only every other slot
 * is used, and at random.
 */
#pragma once

#include "base/slots.h"
#include "runner/run_shm.h"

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
    struct gpu_pattern *kernels; /* NULL for host memory */
    uint32_t span_limit;         /* of one fill or check */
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

static inline uint32_t payload_take(struct payload *payload, enum io_dir dir)
{
    const uint32_t slot = slots_take(&payload->free_slots[dir], payload->next_slot[dir]);
    payload->next_slot[dir] =
        payload->scatter
            ? (uint32_t)(random_share(&payload->draws) * payload->free_slots[dir].count)
            : slot + 1;
    return slot;
}

static inline void payload_give(struct payload *payload, enum io_dir dir, uint32_t slot)
{
    slots_give(&payload->free_slots[dir], slot);
}

static inline uint64_t payload_offset(const struct payload *payload, enum io_dir dir, uint32_t slot)
{
    return payload->start_bytes[dir] + (uint64_t)slot * payload->block_bytes;
}

/* The request's place in the buffer and in its file's pattern, with no stamp. */
static inline struct pattern_span payload_span(const struct payload *payload,
                                               const struct io_request *request)
{
    const struct worker_orders *orders = payload->orders;
    struct pattern pattern =
        board_file(payload->board, orders->first_file + request->file)->pattern;
    if (pattern.kind == PATTERN_GDSIO)
        pattern.file = orders->number;
    return (struct pattern_span){.buffer_offset = request->buffer_offset,
                                 .file_offset = request->file_offset,
                                 .pattern = pattern,
                                 .size_bytes = request->size_bytes};
}
