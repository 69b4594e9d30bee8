/* Where a process runs, which decides the file that it records into. Needs libc alone. */
#pragma once

#include "trace/format.h"

/* Sets the header's host, rank, count of ranks and clocks to this process's, and empties it. */
void trace_header_localize(struct trace_header *header);

static inline uint64_t trace_hash(uint64_t hash, const void *bytes, size_t size_bytes)
{
    for (size_t i = 0; i < size_bytes; i++) {
        hash = (hash + ((const uint8_t *)bytes)[i] + 1) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 29;
    }
    return hash;
}
