/*
 * The data that a worker writes.
 *
 * With `--fill once` the write slots are filled at the start. Otherwise each write gets data of its
 * own, which depends on its offset. So a copy of the load runs ahead of the real one, and spare
 * slots are filled in bulk for the writes to come.
 */
#pragma once

#include "runner/io_buffers.h"

struct write_data {
    struct io_buffers *buffers;
    bool unique;
    struct workload ahead;
    struct pattern_span *spans;
    /* A ring of the slots that were filled, by the serial numbers of their writes. Those from
     * `issued` to `ready` hold their data, and a kernel is at work on the rest up to `filled`. */
    uint32_t *ring, ring_mask;
    uint64_t issued, ready, filled;
    uint32_t free_count;
    uint32_t least_count, most_count; /* of slots, for one fill */
};

bool write_data_open(struct write_data *data, struct io_buffers *buffers, struct error *error);
/* With nothing in flight: drops what was made ahead, and makes data for what `load` does next. No
 * later write has a serial number below `floor`. */
bool write_data_restart(struct write_data *data, const struct workload *workload, uint64_t floor,
                        struct error *error);

/* A mixed load may go on for long without a write, so the copy leads by this much at most. */
enum { WRITE_DATA_LEAD_REQUESTS = 1 << 16 };

/* Whether enough slots are free to be worth a fill. */
static inline bool write_data_is_due(const struct write_data *data, const struct workload *workload)
{
    return data->free_count >= data->least_count &&
           data->ahead.made < workload->made + WRITE_DATA_LEAD_REQUESTS / 2;
}

/* Fills free slots for the next writes of `load`. On a GPU, it only starts to. */
bool write_data_fill(struct write_data *data, const struct workload *workload, struct error *error);

/* For write_data_take: makes the next write's data ready. */
bool write_data_await(struct write_data *data, const struct workload *workload,
                      struct error *error);

/* The slot of the write that `load` has just made. Its serial number is then `issued` - 1. */
static inline bool write_data_take(struct write_data *data, const struct workload *workload,
                                   uint32_t *slot, struct error *error)
{
    if (!data->unique) {
        *slot = io_buffers_take(data->buffers, OP_WRITE);
        return true;
    }
    if (data->issued == data->ready && !write_data_await(data, workload, error))
        return false;
    *slot = data->ring[data->issued++ & data->ring_mask];
    return true;
}

static inline void write_data_give(struct write_data *data, uint32_t slot)
{
    io_buffers_give(data->buffers, OP_WRITE, slot);
    data->free_count += data->unique;
}
