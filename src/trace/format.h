/* gpuio's trace as it is stored. docs/trace.md describes it; a change of meaning needs a new
 * version, and the reader keeps reading the old ones. */
#pragma once

#include "trace/trace.h"

#include <assert.h>
#include <stdatomic.h>

#define TRACE_MAGIC UINT64_C(0x4352544f49555047) /* "GPUIOTRC" */
#define TRACE_CHUNK_MAGIC UINT32_C(0x4b4e4843)   /* "CHNK" */
#define TRACE_RANK_SUFFIX ".rank"
#define TRACE_HOST_SUFFIX ".host-"

enum {
    TRACE_VERSION = 1,
    TRACE_BLOCK_BYTES = 4096, /* the header is one block, and a chunk a whole number of them */
    TRACE_CHUNK_LIMIT_BYTES = 1 << 20,
    TRACE_TALLIES = 32,
    TRACE_OP_NAME = 255,
};

/* Every process of one rank maps the header, and changes only its atomic fields. */
struct trace_header {
    _Atomic uint64_t magic;
    uint32_t version;
    uint32_t suffix_bytes;              /* what this file's name adds to the trace's */
    uint64_t session;                   /* the same in all files of one traced command */
    uint64_t job;                       /* a hash of what names the MPI job, or 0 */
    uint64_t monotonic_ns, realtime_ns; /* one moment, on both clocks */
    uint64_t limit_bytes;
    uint64_t slow_ns; /* with `filters`: the shortest success that is kept */
    uint32_t filters;
    int32_t rank;
    _Atomic uint32_t rank_count;
    _Atomic uint32_t process_count, name_count;
    _Atomic int32_t stop_errno; /* why the file stopped growing; EFBIG is also `limit_bytes` */
    _Atomic uint64_t end_bytes; /* of the last chunk handed out */
    char host[96];
    char command[1856];
    /* Several, a cache line each, so that threads seldom share one. */
    struct trace_tally {
        _Atomic uint64_t dropped, filtered, doubted;
        uint64_t unused[5];
    } tallies[TRACE_TALLIES];
};

/* One thread's records follow it. */
struct trace_chunk {
    uint32_t magic, size_bytes;
    uint64_t offset_bytes; /* its own, so that no record is taken for a chunk */
    uint32_t pid, tid;
    _Atomic uint32_t record_count; /* raised only once the records are whole */
    _Atomic uint32_t sealed;       /* no record will be added */
};

/* As struct trace_event, with `start_ns` on the monotonic clock. Under TRACE_OP_NAME it gives
 * `file` the path of `size_bytes` bytes that fills the next records. */
struct trace_record {
    uint64_t start_ns, duration_ns, offset_bytes, size_bytes;
    int64_t result;
    uint32_t file;
    int8_t gpu;
    uint8_t op, api, buffer_unaligned;
};

static inline uint32_t trace_chunk_capacity(uint32_t size_bytes)
{
    return (uint32_t)((size_bytes - sizeof(struct trace_chunk)) / sizeof(struct trace_record));
}

static inline uint32_t trace_name_records(uint64_t length)
{
    return (uint32_t)((length + sizeof(struct trace_record) - 1) / sizeof(struct trace_record));
}

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format is little-endian");
static_assert(sizeof(struct trace_header) == TRACE_BLOCK_BYTES &&
                  sizeof(struct trace_chunk) == 32 && sizeof(struct trace_record) == 48,
              "the sizes are stored");
static_assert(TRACE_SYNC == 4 && TRACE_DEREGISTER == 6 && TRACE_ENGINE == 4,
              "the numbers of operations and APIs are stored");
