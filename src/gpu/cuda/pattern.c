/* Writes and checks the pattern in GPU memory. */
#include "base/alloc.h"
#include "base/arith.h"
#include "gpu/cuda/kernels.h"
#include "gpu/cuda/module.h"
#include "gpu/gpu.h"

#include <stdlib.h>
#include <string.h>

/* Pinned, so that the kernels reach it. The suspects follow the spans. */
struct exchange {
    uint8_t evidence[KERNEL_CHUNK_BYTES];
    _Alignas(sizeof(struct pattern_span)) uint32_t alarm;
    /* `span_limit` to check, then as many to fill. Aligned, so that one PCIe read fetches each. */
    _Alignas(sizeof(struct pattern_span)) struct pattern_span spans[];
};

struct gpu_pattern {
    const struct buffer *buffer;
    uint32_t span_limit;
    CUfunction fill, check;
    CUstream stream;
    struct exchange *exchange;
    uint8_t *suspects;
    uint32_t checked_spans, checked_chunks; /* the last check's grid */
};

static bool finish(const struct gpu_pattern *kernels, struct error *error)
{
    return cuda_check(cuda.cuStreamSynchronize(kernels->stream), "running a kernel", error);
}

static bool poison(const struct gpu_pattern *kernels, uint64_t offset, size_t size_bytes,
                   struct error *error)
{
    return cuda_check(cuda.cuMemsetD8Async(cuda_address(kernels->buffer->base) + offset,
                                           PATTERN_POISON_BYTE, size_bytes, kernels->stream),
                      "cuMemsetD8Async", error) &&
           finish(kernels, error);
}

struct gpu_pattern *gpu_pattern_open(const struct buffer *buffer, uint32_t span_limit,
                                     uint32_t block_bytes, struct error *error)
{
    struct gpu_pattern *kernels = xcalloc(1, sizeof *kernels);
    *kernels = (struct gpu_pattern){.buffer = buffer, .span_limit = span_limit};
    const size_t suspects_at =
                     sizeof(struct exchange) + sizeof(struct pattern_span) * 2 * span_limit,
                 suspect_count = span_limit * div_round_up(block_bytes, KERNEL_CHUNK_BYTES);
    if (module_find_kernel(&kernels->fill, "gpuio_fill", error) &&
        module_find_kernel(&kernels->check, "gpuio_check", error) &&
        cuda_check(cuda.cuStreamCreate(&kernels->stream, CU_STREAM_NON_BLOCKING), "cuStreamCreate",
                   error) &&
        cuda_check(cuda.cuMemHostAlloc((void **)&kernels->exchange, suspects_at + suspect_count,
                                       CU_MEMHOSTALLOC_DEVICEMAP),
                   "cuMemHostAlloc", error) &&
        poison(kernels, 0, buffer->size_bytes, error)) {
        kernels->exchange->alarm = 0;
        kernels->suspects = memset((uint8_t *)kernels->exchange + suspects_at, 0, suspect_count);
        return kernels;
    }
    gpu_pattern_close(kernels);
    return NULL;
}

/* Returns the size of the longest. */
static uint32_t pin_spans(struct pattern_span *pinned, const struct pattern_span *spans,
                          uint32_t count)
{
    uint32_t longest_bytes = 0;
    for (uint32_t i = 0; i < count; i++) {
        pinned[i] = spans[i];
        longest_bytes = MAX(longest_bytes, spans[i].size_bytes);
    }
    return longest_bytes;
}

bool gpu_pattern_fill(struct gpu_pattern *kernels, const struct pattern_span *spans, uint32_t count,
                      struct error *error)
{
    struct pattern_span *pinned = kernels->exchange->spans + kernels->span_limit;
    struct kernel_task task = {.buffer = kernels->buffer->base, .spans = pinned};
    return module_launch(kernels->fill, &task, count, pin_spans(pinned, spans, count),
                         kernels->stream, error);
}

bool gpu_pattern_await_fill(struct gpu_pattern *kernels, struct error *error)
{
    return finish(kernels, error);
}

bool gpu_pattern_check(struct gpu_pattern *kernels, const struct pattern_span *spans,
                       uint32_t count, struct error *error)
{
    struct exchange *exchange = kernels->exchange;
    const uint32_t longest_bytes = pin_spans(exchange->spans, spans, count);
    kernels->checked_spans = count;
    kernels->checked_chunks = (uint32_t)div_round_up(longest_bytes, KERNEL_CHUNK_BYTES);
    struct kernel_task task = {kernels->buffer->base, exchange->spans, kernels->suspects,
                               &exchange->alarm};
    return module_launch(kernels->check, &task, count, longest_bytes, kernels->stream, error);
}

static bool fetch(const struct gpu_pattern *kernels, const struct pattern_span *piece,
                  struct error *error)
{
    return cuda_check(
               cuda.cuMemcpyDtoHAsync(kernels->exchange->evidence,
                                      cuda_address(kernels->buffer->base) + piece->buffer_offset,
                                      piece->size_bytes, kernels->stream),
               "cuMemcpyDtoHAsync", error) &&
           finish(kernels, error);
}

bool gpu_pattern_await_check(struct gpu_pattern *kernels, gpu_pattern_judge_t *judge, void *context,
                             struct error *error)
{
    struct exchange *exchange = kernels->exchange;
    if (!finish(kernels, error))
        return false;
    const size_t chunks = (size_t)kernels->checked_spans * kernels->checked_chunks;
    for (size_t i = 0; exchange->alarm && i < chunks; i++) {
        if (!kernels->suspects[i])
            continue;
        kernels->suspects[i] = 0;
        const uint32_t span = (uint32_t)(i / kernels->checked_chunks);
        const struct pattern_span piece =
            kernel_chunk(exchange->spans[span], (uint32_t)(i % kernels->checked_chunks));
        if (!fetch(kernels, &piece, error) ||
            !judge(context, span, &piece, exchange->evidence, error) ||
            !poison(kernels, piece.buffer_offset, piece.size_bytes, error))
            return false;
    }
    exchange->alarm = 0;
    return true;
}

void gpu_pattern_close(struct gpu_pattern *kernels)
{
    if (kernels->stream) /* a timed run can end while the data for later writes is being made */
        cuda.cuStreamSynchronize(kernels->stream);
    if (kernels->exchange)
        cuda.cuMemFreeHost(kernels->exchange);
    if (kernels->stream)
        cuda.cuStreamDestroy(kernels->stream);
    free(kernels);
}
