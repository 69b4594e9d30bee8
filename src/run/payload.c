#include "run/payload.h"

#include "base/arith.h"
#include "base/pattern.h"
#include "gpu/gpu.h"

#include <string.h>

/* Spans a launch, where nothing else bounds them. */
enum { FILL_BATCH = 1024 };

static uint32_t span_limit(const struct payload *payload)
{
    return MAX(payload->orders->depth, FILL_BATCH);
}

static bool fill_spans(struct payload *payload, uint32_t count, struct error *error)
{
    if (payload->kernels)
        return count == 0 || gpu_pattern_fill(payload->kernels, payload->to_fill, count, error);
    for (const struct pattern_span *span = payload->to_fill; span < payload->to_fill + count;
         span++)
        pattern_fill(payload->buffer.base + span->buffer_offset, span->size_bytes, span->pattern,
                     span->file_offset);
    return true;
}

/* Each slot starts with the magic, so whichever lands at the start of a file marks it as gpuio's.
 */
static bool fill_once(struct payload *payload, struct error *error)
{
    const struct pattern filler = {payload->orders->load.draw_seed, 0, PATTERN_FILLER};
    const uint32_t slots = payload->orders->slots[IO_WRITE];
    uint32_t count = 0;
    for (uint64_t slot = 0; slot < slots; slot++) {
        payload->to_fill[count++] =
            (struct pattern_span){payload->start_bytes[IO_WRITE] + slot * payload->block_bytes,
                                  slot * round_up(payload->block_bytes, PATTERN_BLOCK_BYTES),
                                  filler, payload->block_bytes};
        if (count < FILL_BATCH && slot + 1 < slots)
            continue;
        if (!fill_spans(payload, count, error))
            return false;
        count = 0;
    }
    return true;
}

static struct held_reads held_reads_new(struct arena *arena, uint32_t capacity)
{
    return (struct held_reads){arena_alloc(arena, capacity, sizeof(struct pattern_span)),
                               arena_alloc(arena, capacity, sizeof(uint32_t)), 0};
}

bool payload_open(struct payload *payload, const struct board *board, uint32_t worker,
                  struct error *error)
{
    const struct worker_orders *orders = board_orders(board, worker);
    *payload = (struct payload){.block_bytes = orders->load.block_bytes,
                                .scatter = orders->scatter,
                                .draws = orders->load.draw_seed,
                                .board = board,
                                .orders = orders,
                                .counters = board_counters(board, worker)};
    payload->start_bytes[IO_WRITE] = (uint64_t)orders->slots[IO_READ] * payload->block_bytes;
    for (int dir = 0; dir < IO_DIRS; dir++) {
        payload->free_slots[dir] = slots_new(&payload->arena, orders->slots[dir]);
        for (uint32_t slot = 1; orders->scatter && slot < orders->slots[dir]; slot += 2)
            slots_take(&payload->free_slots[dir], slot);
    }
    if (!orders->has_files)
        return true;
    payload->to_fill = arena_alloc(&payload->arena, span_limit(payload), sizeof *payload->to_fill);
    payload->gathering = held_reads_new(&payload->arena, orders->depth);
    payload->checking = held_reads_new(&payload->arena, orders->depth);
    if (!buffer_alloc(&payload->buffer, orders->memory, orders_buffer_bytes(orders), error))
        return false;
    if (memory_is_on_gpu(orders->memory) && (orders->verify || orders->slots[IO_WRITE])) {
        payload->kernels = gpu_pattern_open(&payload->buffer, span_limit(payload), error);
        if (!payload->kernels)
            return false;
    }
    return orders->unique || fill_once(payload, error);
}

void payload_close(struct payload *payload)
{
    if (payload->kernels)
        gpu_pattern_close(payload->kernels);
    buffer_free(&payload->buffer);
    arena_free(&payload->arena);
}

static const struct file_orders *file_of(const struct payload *payload, uint32_t file)
{
    return board_file(payload->board, payload->orders->first_file + file);
}

static struct pattern_span span_of(const struct payload *payload, const struct io_request *request)
{
    struct pattern pattern = file_of(payload, request->file)->pattern;
    if (pattern.kind == PATTERN_GDSIO)
        pattern.file = payload->orders->number;
    return (struct pattern_span){request->buffer_offset, request->file_offset, pattern,
                                 request->size_bytes};
}

bool payload_fill(struct payload *payload, struct io_request *const *requests, uint32_t count,
                  struct error *error)
{
    uint32_t writes = 0;
    for (uint32_t i = 0; i < count; i++)
        if (requests[i]->dir == IO_WRITE)
            payload->to_fill[writes++] = span_of(payload, requests[i]);
    return fill_spans(payload, writes, error);
}

static bool blame_file(const struct payload *payload, uint32_t file, struct error *error)
{
    error_prefix(error, "%s",
                 (const char *)board_at(payload->board, file_of(payload, file)->path_at));
    return false;
}

static void pass_span(struct payload *payload, const struct pattern_span *span)
{
    counter_add(&payload->counters->verified_bytes, span->size_bytes);
    payload_give(payload, IO_READ, (uint32_t)(span->buffer_offset / payload->block_bytes));
}

/* Ends the GPU's current check, and starts it on what has gathered since. */
static bool rotate_checks(struct payload *payload, struct error *error)
{
    struct held_reads checked = payload->checking;
    uint32_t bad = UINT32_MAX;
    if (checked.count && !gpu_pattern_wait(payload->kernels, &bad, error))
        return bad != UINT32_MAX && blame_file(payload, checked.files[bad], error);
    for (uint32_t i = 0; i < checked.count; i++)
        pass_span(payload, &checked.spans[i]);
    checked.count = 0;
    payload->checking = payload->gathering;
    payload->gathering = checked;
    return payload->checking.count == 0 ||
           gpu_pattern_check(payload->kernels, payload->checking.spans, payload->checking.count,
                             error);
}

bool payload_verify(struct payload *payload, const struct io_request *request, struct error *error)
{
    const struct pattern_span span = span_of(payload, request);
    if (payload->kernels) {
        struct held_reads *held = &payload->gathering;
        held->spans[held->count] = span;
        held->files[held->count++] = request->file;
        return held->count < payload->orders->depth || rotate_checks(payload, error);
    }
    uint8_t *memory = payload->buffer.base + span.buffer_offset;
    const size_t bad = pattern_check(memory, span.size_bytes, span.pattern, span.file_offset);
    if (bad < span.size_bytes) {
        pattern_explain(memory, span.size_bytes, bad, span.pattern, span.file_offset, error);
        return blame_file(payload, request->file, error);
    }
    memset(memory, PATTERN_POISON_BYTE, span.size_bytes);
    pass_span(payload, &span);
    return true;
}

bool payload_settle(struct payload *payload, struct error *error)
{
    while (payload->checking.count || payload->gathering.count)
        if (!rotate_checks(payload, error))
            return false;
    return true;
}
