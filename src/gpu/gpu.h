/* What a runner asks of a GPU, with no CUDA type in sight. gpu/cuda or gpu/absent.c provides it. */
#pragma once

#include "base/pattern_word.h"
#include "gpu/buffer.h"
#include "gpu/inventory.h"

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

/* Poisons the whole buffer. No later call may pass more than `span_limit` spans. */
struct gpu_pattern *gpu_pattern_open(const struct buffer *buffer, uint32_t span_limit,
                                     struct error *error);
/* Returns when the data is there. */
bool gpu_pattern_fill(struct gpu_pattern *kernels, const struct pattern_span *spans, uint32_t count,
                      struct error *error);
/* Starts to check the spans and poison them again. One check runs at a time. */
bool gpu_pattern_check(struct gpu_pattern *kernels, const struct pattern_span *spans,
                       uint32_t count, struct error *error);
/* Waits for the check. On wrong data it fails, and sets `bad_span` to the span's index. */
bool gpu_pattern_wait(struct gpu_pattern *kernels, uint32_t *bad_span, struct error *error);
void gpu_pattern_close(struct gpu_pattern *kernels);
