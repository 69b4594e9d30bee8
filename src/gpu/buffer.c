#include "gpu/buffer.h"

#include "base/arith.h"
#include "base/pattern_word.h"
#include "base/units.h"
#include "gpu/gpu.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE_BYTES ((size_t)getpagesize())
#define HUGE_PAGE_BYTES (2 * MIB)

/* A small buffer stays on small pages, since locking it would charge a whole huge one. */
size_t buffer_mapped_bytes(size_t size_bytes)
{
    return round_up(size_bytes, size_bytes >= HUGE_PAGE_BYTES / 2 ? HUGE_PAGE_BYTES : PAGE_BYTES);
}

static uint8_t *map_anonymous(size_t size_bytes)
{
    uint8_t *raw = mmap(NULL, size_bytes + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (raw == MAP_FAILED)
        return NULL;
    const size_t lead_bytes = round_up((uintptr_t)raw, HUGE_PAGE_BYTES) - (uintptr_t)raw;
    if (lead_bytes)
        munmap(raw, lead_bytes);
    munmap(raw + lead_bytes + size_bytes, HUGE_PAGE_BYTES - lead_bytes);
    madvise(raw + lead_bytes, size_bytes, MADV_HUGEPAGE);
    return raw + lead_bytes;
}

bool buffer_alloc(struct buffer *buffer, enum memory_kind kind, size_t size_bytes,
                  struct error *error)
{
    *buffer = (struct buffer){.size_bytes = round_up(size_bytes, PAGE_BYTES), .kind = kind};
    if (memory_needs_gpu(kind)) {
        if (!gpu_buffer_alloc(buffer, error))
            return false;
    } else {
        buffer->base = kind == MEMORY_MALLOC
                           ? aligned_alloc(PAGE_BYTES, buffer->size_bytes)
                           : map_anonymous(buffer_mapped_bytes(buffer->size_bytes));
    }
    if (!buffer->base)
        return fail(error, STATUS_FAILED,
                    "cannot allocate %s of host memory: %s; lower --depth or --bs",
                    format_bytes((double)size_bytes).text, strerror(errno));
    if (!memory_is_on_gpu(kind))
        memset(buffer->base, PATTERN_POISON_BYTE, buffer->size_bytes);
    return true;
}

void buffer_free(struct buffer *buffer)
{
    if (!buffer->base)
        return;
    if (memory_needs_gpu(buffer->kind))
        gpu_buffer_free(buffer);
    else if (buffer->kind == MEMORY_MALLOC)
        free(buffer->base);
    else
        munmap(buffer->base, buffer_mapped_bytes(buffer->size_bytes));
    buffer->base = NULL;
}

bool buffer_read(const struct buffer *buffer, uint64_t offset, void *to, size_t size_bytes,
                 struct error *error)
{
    if (memory_is_on_gpu(buffer->kind))
        return gpu_read(to, buffer->base + offset, size_bytes, error);
    memcpy(to, buffer->base + offset, size_bytes);
    return true;
}
