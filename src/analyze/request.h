/* A trace's reads and writes, from all its threads, in the order of their start. */
#pragma once

#include "base/units.h"
#include "trace/trace.h"

enum { DIRECTIONS = 2 }; /* TRACE_READ and TRACE_WRITE */
#define ALIGNMENT_BYTES (4 * KIB)

enum succession {
    SUCCESSION_UNKNOWN, /* it moved nothing, or is a file's first and not at its start */
    SUCCESSION_SEQUENTIAL,
    SUCCESSION_JUMP,
    SUCCESSIONS,
};

struct request {
    const struct trace_event *event;
    uint32_t thread;
    enum succession succession;
};

/* The array is to be freed. */
struct request *requests_collect(const struct trace *trace, size_t *count);

/* For a loop up to `end`. The events of many threads lie far apart, so one is fetched ahead. */
static inline const struct trace_event *request_event(const struct request *requests, size_t index,
                                                      size_t end)
{
    enum { AHEAD = 24 };
    const struct trace_event *later = requests[index + AHEAD < end ? index + AHEAD : index].event;
    __builtin_prefetch(later);
    __builtin_prefetch(&later->op);
    return requests[index].event;
}

static inline bool event_is_request(const struct trace_event *event)
{
    return event->op < DIRECTIONS;
}

static inline bool event_is_timed(const struct trace_event *event)
{
    return event->duration_ns != TRACE_UNTIMED;
}

static inline uint64_t event_time_ns(const struct trace_event *event)
{
    return event_is_timed(event) ? event->duration_ns : 0;
}

static inline uint64_t event_end_ns(const struct trace_event *event)
{
    return event->start_ns + event_time_ns(event);
}

static inline uint64_t event_moved_bytes(const struct trace_event *event)
{
    return event->result > 0 ? (uint64_t)event->result : 0;
}

static inline bool event_is_cufile(const struct trace_event *event)
{
    return event->api != TRACE_POSIX && event->api != TRACE_ENGINE;
}

/* The buffer counts only with cuFile: the page cache copies to any address. */
static inline bool event_is_unaligned(const struct trace_event *event)
{
    return (event->offset_bytes | event->size_bytes) % ALIGNMENT_BYTES ||
           (event->buffer_unaligned && event_is_cufile(event));
}

/* The exponent of the power of two at or under `bytes`. */
static inline uint32_t size_octave(uint64_t bytes)
{
    return 63 - (uint32_t)__builtin_clzll(bytes | 1);
}
