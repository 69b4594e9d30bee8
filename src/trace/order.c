#include "trace/order.h"

#include <stdlib.h>
#include <string.h>

static void insertion_sort(struct trace_event *events, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (events[i - 1].start_ns <= events[i].start_ns)
            continue;
        const struct trace_event event = events[i];
        size_t at = i;
        for (; at > 0 && events[at - 1].start_ns > event.start_ns; at--)
            events[at] = events[at - 1];
        events[at] = event;
    }
}

static void merge_sort(struct trace_event *events, size_t count, struct trace_event *spare)
{
    enum { SHORT_RUN = 32 };
    if (count <= SHORT_RUN) {
        insertion_sort(events, count);
        return;
    }
    const size_t middle = count / 2;
    merge_sort(events, middle, spare);
    merge_sort(events + middle, count - middle, spare);
    /* Only the stretch in which the halves overlap has to move. */
    size_t to = middle;
    while (to > 0 && events[to - 1].start_ns > events[middle].start_ns)
        to--;
    const size_t moved = middle - to;
    memcpy(spare, events + to, moved * sizeof *events);
    for (size_t left = 0, right = middle; left < moved; to++) {
        const bool right_first = right < count && events[right].start_ns < spare[left].start_ns;
        events[to] = right_first ? events[right++] : spare[left++];
    }
}

void trace_order_events(struct trace_event *events, size_t count)
{
    struct trace_event *spare = xreallocarray(NULL, count / 2 + 1, sizeof *spare);
    merge_sort(events, count, spare);
    free(spare);
}
