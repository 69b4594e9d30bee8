#include "analyze/request.h"

#include "analyze/heap.h"

#include <stdlib.h>

enum { BATCH_LIMIT = 4096 };

/* Where a thread's last read and last write of a file ended. */
struct cursor {
    size_t owner; /* the thread's number plus one, or 0 */
    uint64_t end_bytes[DIRECTIONS];
};

static enum succession judge(struct cursor *cursor, size_t owner, const struct trace_event *event)
{
    const bool first = cursor->owner != owner;
    if (first)
        *cursor = (struct cursor){owner, {UINT64_MAX, UINT64_MAX}};
    const uint64_t offset = event->offset_bytes;
    const bool starts = cursor->end_bytes[event->op] == UINT64_MAX;
    const bool follows = offset == cursor->end_bytes[TRACE_READ] ||
                         offset == cursor->end_bytes[TRACE_WRITE] || (starts && offset == 0);
    cursor->end_bytes[event->op] = offset + event_moved_bytes(event);
    return follows ? SUCCESSION_SEQUENTIAL : starts ? SUCCESSION_UNKNOWN : SUCCESSION_JUMP;
}

static int by_offset(const void *a, const void *b)
{
    const uint64_t first = (*(const struct trace_event *const *)a)->offset_bytes;
    const uint64_t second = (*(const struct trace_event *const *)b)->offset_bytes;
    return (first > second) - (first < second);
}

/* Requests that were submitted together are recorded as they complete, so they are taken by offset.
 * Returns how many there are. */
static size_t take_batch(const struct trace_event *events, size_t left,
                         const struct trace_event *batch[BATCH_LIMIT])
{
    size_t count = 0;
    bool ascending = true;
    do {
        ascending &= !count || events[count - 1].offset_bytes <= events[count].offset_bytes;
        batch[count] = &events[count];
        count++;
    } while (count < left && count < BATCH_LIMIT && events->api != TRACE_POSIX &&
             events[count].start_ns == events->start_ns);
    if (!ascending)
        qsort(batch, count, sizeof(const struct trace_event *), by_offset);
    return count;
}

/* Yields an enum succession for each of the thread's events. */
static uint8_t *judge_thread(const struct trace *trace, size_t number, struct cursor *cursors)
{
    const struct trace_thread *thread = &trace->threads[number];
    uint8_t *successions = xcalloc(thread->event_count, sizeof *successions);
    const struct trace_event *batch[BATCH_LIMIT];
    for (size_t at = 0, count; at < thread->event_count; at += count) {
        count = take_batch(&thread->events[at], thread->event_count - at, batch);
        for (size_t i = 0; i < count; i++) {
            const struct trace_event *event = batch[i];
            if (event->file == TRACE_NO_FILE)
                continue;
            if (event->op == TRACE_OPEN)
                cursors[event->file].owner = 0;
            else if (event_is_request(event) && event->result > 0)
                successions[event - thread->events] =
                    (uint8_t)judge(&cursors[event->file], number + 1, event);
        }
    }
    return successions;
}

struct source {
    const struct trace_event *next, *end;
    uint8_t *successions, *next_succession;
};

static size_t merge(struct source *sources, struct heap *heap, uint64_t *file_ends,
                    struct request *requests)
{
    size_t count = 0;
    while (heap->count) {
        const uint32_t thread = heap->entries[0].thread;
        struct source *source = &sources[thread];
        const struct trace_event *event = source->next++;
        enum succession succession = *source->next_succession++;
        if (event_is_request(event) && event->result > 0 && event->file != TRACE_NO_FILE) {
            /* A pool of threads may go through a file in order, each taking the next piece. */
            if (event->offset_bytes && event->offset_bytes == file_ends[event->file])
                succession = SUCCESSION_SEQUENTIAL;
            else if (succession == SUCCESSION_UNKNOWN && file_ends[event->file])
                succession = SUCCESSION_JUMP;
            file_ends[event->file] = event->offset_bytes + event_moved_bytes(event);
        }
        if (event_is_request(event))
            requests[count++] = (struct request){event, thread, succession};
        __builtin_prefetch(source->next + 2);
        if (source->next == source->end)
            heap_pop(heap);
        else
            heap_replace_top(heap,
                             (struct heap_entry){.ns = source->next->start_ns, .thread = thread});
    }
    return count;
}

struct request *requests_collect(const struct trace *trace, size_t *count)
{
    struct source *sources = xcalloc(trace->thread_count, sizeof *sources);
    struct cursor *cursors = xcalloc(trace->file_count, sizeof *cursors);
    uint64_t *file_ends = xcalloc(trace->file_count, sizeof *file_ends);
    struct heap heap = {0};
    size_t event_count = 0;
    for (size_t i = 0; i < trace->thread_count; i++) {
        const struct trace_thread *thread = &trace->threads[i];
        if (!thread->event_count)
            continue;
        uint8_t *successions = judge_thread(trace, i, cursors);
        sources[i] = (struct source){thread->events, thread->events + thread->event_count,
                                     successions, successions};
        heap_push(&heap,
                  (struct heap_entry){.ns = thread->events[0].start_ns, .thread = (uint32_t)i});
        event_count += thread->event_count;
    }
    struct request *requests = xcalloc(event_count, sizeof *requests);
    *count = merge(sources, &heap, file_ends, requests);
    for (size_t i = 0; i < trace->thread_count; i++)
        free(sources[i].successions);
    free(sources);
    free(cursors);
    free(file_ends);
    free(heap.entries);
    return requests;
}
