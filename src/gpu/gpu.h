/* The runner's GPU calls, free of CUDA types. gpu/cuda or gpu/absent.c implements them. */
#pragma once

#include "base/error.h"
#include "base/pattern_word.h"
#include "gpu/inventory.h"
#include "gpu/memory_kind.h"

/* Loads the driver. Once, before any thread starts. */
bool gpu_start(struct error *error);
/* Makes the GPU the calling thread's. The first call for a GPU makes its context. */
bool gpu_bind(struct pci_address pci, struct error *error);

/* For gpu/buffer.c: the kinds that CUDA allocates. */
bool gpu_buffer_alloc(struct buffer *buffer, struct error *error);
void gpu_buffer_free(struct buffer *buffer);
bool gpu_read(void *to, void *from, size_t size_bytes, struct error *error);

/* Writes and checks the pattern in one buffer of GPU memory, by kernels. */
struct gpu_pattern;

/* Poisons the whole buffer. No later call may pass more than `span_limit` spans, nor a span of more
 * than `block_bytes`. */
struct gpu_pattern *gpu_pattern_open(const struct buffer *buffer, uint32_t span_limit,
                                     uint32_t block_bytes, struct error *error);
/* Starts to fill the spans. The last fill must have been waited for. */
bool gpu_pattern_fill(struct gpu_pattern *kernels, const struct pattern_span *spans, uint32_t count,
                      struct error *error);
bool gpu_pattern_await_fill(struct gpu_pattern *kernels, struct error *error);
/* Starts to check the spans and poison them again. The last check must have been waited for. */
bool gpu_pattern_check(struct gpu_pattern *kernels, const struct pattern_span *spans,
                       uint32_t count, struct error *error);
/* Gets a copy of each piece of a span that the kernel could not pass, and returns whether it is
 * right after all. */
typedef bool gpu_pattern_judge_t(void *context, uint32_t span_index,
                                 const struct pattern_span *piece, const uint8_t *memory,
                                 struct error *error);
bool gpu_pattern_await_check(struct gpu_pattern *kernels, gpu_pattern_judge_t *judge, void *context,
                             struct error *error);
void gpu_pattern_close(struct gpu_pattern *kernels);
