/* A trace in memory, whichever format it came from. */
#pragma once

#include "base/alloc.h"
#include "base/error.h"

#include <stdint.h>

enum trace_op {
    TRACE_READ,
    TRACE_WRITE,
    TRACE_OPEN,
    TRACE_CLOSE,
    TRACE_SYNC,
    TRACE_REGISTER, /* of a buffer, with cuFile */
    TRACE_DEREGISTER,
    TRACE_OPS,
};
enum trace_api {
    TRACE_POSIX,
    TRACE_CUFILE,
    TRACE_CUFILE_BATCH,
    TRACE_CUFILE_STREAM,
    TRACE_ENGINE, /* a request of `gpuio run` to an engine that is not cuFile's */
    TRACE_APIS,
};

#define TRACE_NO_FILE UINT32_MAX
#define TRACE_UNTIMED UINT64_MAX
enum { TRACE_NO_GPU = -1 };

struct trace_event {
    uint64_t start_ns;    /* from the trace's start; 0 throughout if the format has no times */
    uint64_t duration_ns; /* or TRACE_UNTIMED */
    uint64_t offset_bytes, size_bytes; /* as asked; an open or a close has the file's size, or 0 */
    int64_t result;                    /* bytes moved, or a negated errno or cuFile code */
    uint32_t file;                     /* in the trace's files, or TRACE_NO_FILE */
    int8_t gpu;                        /* or TRACE_NO_GPU */
    uint8_t op, api;                   /* enum trace_op, enum trace_api */
    bool buffer_unaligned;             /* the memory does not start at a multiple of 4 KiB */
};

struct trace_thread {
    const char *host; /* "" if unknown */
    int32_t rank;     /* -1 outside MPI */
    uint32_t pid, tid;
    struct trace_event *events; /* in the order of their start; from malloc */
    size_t event_count;
};

/* A zeroed trace is empty. */
struct trace {
    struct arena arena;  /* has all but the events */
    const char *format;  /* "gpuio", "fio-iolog-2", "fio-iolog-3" or "darshan-dxt" */
    const char *command; /* that was traced, or NULL */
    const char **files;  /* each path once */
    size_t file_count;
    struct json_t *file_numbers; /* by path, for trace_file_number */
    uint32_t last_file;          /* its latest answer */
    struct trace_thread *threads;
    size_t thread_count;
    uint64_t dropped;   /* events that could not be recorded */
    uint64_t filtered;  /* events left out as neither slow nor failed */
    const char **notes; /* what a reader of the figures must know, such as a cut-off file */
    size_t note_count;
    bool incomplete;        /* an unknown number of events is missing */
    uint64_t resolution_ns; /* of the times, where the format rounds them; else 0 */
};

/* The number of the file in the trace, to which it is added if it is new. */
uint32_t trace_file_number(struct trace *trace, const char *name, size_t length);

#define TRACE_NOTE(trace, ...)                                                                     \
    (*ARENA_PUSH(&(trace)->arena, (trace)->notes, (trace)->note_count) =                           \
         arena_printf(&(trace)->arena, __VA_ARGS__))
