#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum memory_kind {
    MEMORY_AUTO,
    MEMORY_DEVICE, /* cuMemAlloc */
    MEMORY_VMM,    /* cuMemCreate and cuMemMap */
    MEMORY_PINNED, /* cuMemHostAlloc */
    MEMORY_MALLOC,
    MEMORY_MMAP, /* anonymous, on huge pages where the kernel gives them */
};

static inline bool memory_is_on_gpu(enum memory_kind kind)
{
    return kind == MEMORY_DEVICE || kind == MEMORY_VMM;
}

static inline bool memory_needs_gpu(enum memory_kind kind)
{
    return memory_is_on_gpu(kind) || kind == MEMORY_PINNED;
}

struct buffer {
    uint8_t *base; /* 4 KiB aligned. For GPU memory, an address that only CUDA can follow */
    size_t size_bytes;
    enum memory_kind kind;
};
