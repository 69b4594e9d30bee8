#include "runner/io_buffers.h"

#include "base/arith.h"
#include "gpu/gpu.h"

/* Spans in one launch, unless the depth is greater. */
enum { LAUNCH_SPANS = 1024 };

bool payload_open(struct payload *payload, const struct board *board, uint32_t worker,
                  struct error *error)
{
    const struct worker_orders *orders = board_orders(board, worker);
    *payload = (struct payload){.block_bytes = orders->load.block_bytes,
                                .scatter = orders->scatter,
                                .draws = orders->load.draw_seed,
                                .board = board,
                                .orders = orders,
                                .span_limit =
                                    MAX(orders->depth, MIN(orders->slots[IO_WRITE], LAUNCH_SPANS))};
    payload->start_bytes[IO_WRITE] = (uint64_t)orders->slots[IO_READ] * payload->block_bytes;
    for (int dir = 0; dir < IO_DIRS; dir++) {
        payload->free_slots[dir] = slots_new(&payload->arena, orders->slots[dir]);
        for (uint32_t slot = 1; orders->scatter && slot < orders->slots[dir]; slot += 2)
            slots_take(&payload->free_slots[dir], slot);
    }
    if (!orders->has_files)
        return true;
    if (!buffer_alloc(&payload->buffer, orders->memory, orders_buffer_bytes(orders), error))
        return false;
    if (!memory_is_on_gpu(orders->memory) || !(orders->verify || orders->slots[IO_WRITE]))
        return true;
    payload->kernels =
        gpu_pattern_open(&payload->buffer, payload->span_limit, payload->block_bytes, error);
    return payload->kernels != NULL;
}

void payload_close(struct payload *payload)
{
    if (payload->kernels)
        gpu_pattern_close(payload->kernels);
    buffer_free(&payload->buffer);
    arena_free(&payload->arena);
}
