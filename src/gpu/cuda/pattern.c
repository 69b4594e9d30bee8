/* Writes and checks the pattern in GPU memory. */
#include "base/pattern.h"
#include "base/alloc.h"
#include "base/arith.h"
#include "gpu/cuda/kernels.h"
#include "gpu/cuda/module.h"
#include "gpu/gpu.h"

#include <stdlib.h>
#include <string.h>

/* Pinned, so that the kernels reach it. */
struct exchange {
    unsigned long long first_bad;
    uint32_t alarm;
    uint8_t evidence[KERNEL_CHUNK_BYTES];
    struct pattern_span spans[]; /* `span_limit` to check, then as many to fill */
};

struct gpu_pattern {
    const struct buffer *buffer;
    uint32_t span_limit;
    CUfunction fill, check;
    CUstream stream;
    CUdeviceptr first_bad;
    struct exchange *exchange;
};

static bool finish(const struct gpu_pattern *kernels, struct error *error)
{
    return cuda_check(cuda.cuStreamSynchronize(kernels->stream), "running a kernel", error);
}

static bool set_bytes(const struct gpu_pattern *kernels, CUdeviceptr address, uint8_t value,
                      size_t size_bytes, struct error *error)
{
    return cuda_check(cuda.cuMemsetD8Async(address, value, size_bytes, kernels->stream),
                      "cuMemsetD8Async", error);
}

struct gpu_pattern *gpu_pattern_open(const struct buffer *buffer, uint32_t span_limit,
                                     struct error *error)
{
    struct gpu_pattern *kernels = xcalloc(1, sizeof *kernels);
    *kernels = (struct gpu_pattern){.buffer = buffer, .span_limit = span_limit};
    const size_t exchange_bytes =
        sizeof(struct exchange) + sizeof(struct pattern_span) * 2 * span_limit;
    if (module_find_kernel(&kernels->fill, "gpuio_fill", error) &&
        module_find_kernel(&kernels->check, "gpuio_check", error) &&
        cuda_check(cuda.cuStreamCreate(&kernels->stream, CU_STREAM_NON_BLOCKING), "cuStreamCreate",
                   error) &&
        cuda_check(cuda.cuMemHostAlloc((void **)&kernels->exchange, exchange_bytes,
                                       CU_MEMHOSTALLOC_DEVICEMAP),
                   "cuMemHostAlloc", error) &&
        /* A whole GPU page, so that it does not push later buffers off their alignment. */
        cuda_check(cuda.cuMemAlloc(&kernels->first_bad, 64 * KIB), "cuMemAlloc", error) &&
        set_bytes(kernels, kernels->first_bad, 0xff, sizeof kernels->exchange->first_bad, error) &&
        set_bytes(kernels, cuda_address(buffer->base), PATTERN_POISON_BYTE, buffer->size_bytes,
                  error) &&
        finish(kernels, error)) {
        kernels->exchange->alarm = 0;
        return kernels;
    }
    gpu_pattern_close(kernels);
    return NULL;
}

static bool launch(struct gpu_pattern *kernels, CUfunction kernel, struct pattern_span *pinned,
                   const struct pattern_span *spans, uint32_t count, struct error *error)
{
    uint32_t longest_bytes = 0;
    for (uint32_t i = 0; i < count; i++) {
        pinned[i] = spans[i];
        longest_bytes = MAX(longest_bytes, spans[i].size_bytes);
    }
    struct kernel_task task = {kernels->buffer->base, pinned, cuda_pointer(kernels->first_bad),
                               &kernels->exchange->alarm};
    return module_launch(kernel, &task, count, longest_bytes, kernels->stream, error);
}

bool gpu_pattern_fill(struct gpu_pattern *kernels, const struct pattern_span *spans, uint32_t count,
                      struct error *error)
{
    return launch(kernels, kernels->fill, kernels->exchange->spans + kernels->span_limit, spans,
                  count, error) &&
           finish(kernels, error);
}

bool gpu_pattern_check(struct gpu_pattern *kernels, const struct pattern_span *spans,
                       uint32_t count, struct error *error)
{
    return launch(kernels, kernels->check, kernels->exchange->spans, spans, count, error);
}

static bool fetch(const struct gpu_pattern *kernels, void *host, CUdeviceptr address,
                  size_t size_bytes, struct error *error)
{
    return cuda_check(cuda.cuMemcpyDtoHAsync(host, address, size_bytes, kernels->stream),
                      "cuMemcpyDtoHAsync", error) &&
           finish(kernels, error);
}

bool gpu_pattern_wait(struct gpu_pattern *kernels, uint32_t *bad_span, struct error *error)
{
    struct exchange *exchange = kernels->exchange;
    if (!finish(kernels, error))
        return false;
    if (!exchange->alarm)
        return true;
    if (!fetch(kernels, &exchange->first_bad, kernels->first_bad, sizeof exchange->first_bad,
               error))
        return false;
    /* Only the chunk with the wrong byte is sure not to have been poisoned again. */
    const struct pattern_span *span = &exchange->spans[exchange->first_bad >> 32];
    const uint32_t bad = (uint32_t)exchange->first_bad, start = bad - bad % KERNEL_CHUNK_BYTES;
    const size_t size_bytes = MIN(span->size_bytes - start, KERNEL_CHUNK_BYTES);
    if (!fetch(kernels, exchange->evidence,
               cuda_address(kernels->buffer->base) + span->buffer_offset + start, size_bytes,
               error))
        return false;
    pattern_explain(exchange->evidence, size_bytes, bad - start, span->pattern,
                    span->file_offset + start, error);
    *bad_span = (uint32_t)(exchange->first_bad >> 32);
    return false;
}

void gpu_pattern_close(struct gpu_pattern *kernels)
{
    if (kernels->first_bad)
        cuda.cuMemFree(kernels->first_bad);
    if (kernels->exchange)
        cuda.cuMemFreeHost(kernels->exchange);
    if (kernels->stream)
        cuda.cuStreamDestroy(kernels->stream);
    free(kernels);
}
