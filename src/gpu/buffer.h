/* Memory that requests read into and write from, on the host or on a GPU. */
#pragma once

#include "base/error.h"
#include "gpu/memory_kind.h"

/* Host memory is touched, so it lies where the calling thread's memory policy puts it. The kinds
 * that need a GPU use the one that the thread has bound. */
bool buffer_alloc(struct buffer *buffer, enum memory_kind kind, size_t size_bytes,
                  struct error *error);
/* The host memory that a buffer of MEMORY_MMAP takes: whole pages, which may be huge ones. */
size_t buffer_mapped_bytes(size_t size_bytes);
/* A zeroed buffer may be freed. */
void buffer_free(struct buffer *buffer);
/* Copies a piece of it into host memory. */
bool buffer_read(const struct buffer *buffer, uint64_t offset, void *to, size_t size_bytes,
                 struct error *error);
