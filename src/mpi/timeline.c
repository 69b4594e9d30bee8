#include "mpi/timeline.h"

#include "base/alloc.h"
#include "base/arith.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *const directions[] = {"read", "write"};

struct timeline_slot {
    double seconds; /* at its end; 0 if no rank has an entry here */
    struct flow {
        bool seen;
        uint64_t bytes, ops;
    } flows[COUNT_OF(directions)];
};

static struct timeline_slot *slot_at(struct timeline *timeline, size_t index)
{
    if (index >= timeline->count) {
        const size_t count = MAX(index + 1, 2 * timeline->count);
        timeline->slots = xreallocarray(timeline->slots, count, sizeof *timeline->slots);
        memset(timeline->slots + timeline->count, 0,
               (count - timeline->count) * sizeof *timeline->slots);
        timeline->count = count;
    }
    return &timeline->slots[index];
}

/* An entry is made just after its interval is over, and the last one when the rank is done. */
void timeline_add(struct timeline *timeline, const json_t *series)
{
    size_t i = 0, next = 0;
    const json_t *entry = NULL;
    json_array_foreach(series, i, entry) {
        const double seconds = json_number_value(json_at(entry, "seconds"));
        const size_t intervals = (size_t)(seconds / timeline->interval_seconds);
        next = MAX(next + 1, intervals);
        struct timeline_slot *slot = slot_at(timeline, next - 1);
        slot->seconds = fmax(slot->seconds, seconds);
        for (size_t dir = 0; dir < COUNT_OF(directions); dir++) {
            const json_t *own = json_at(entry, directions[dir]);
            slot->flows[dir].seen |= json_is_object(own);
            slot->flows[dir].bytes += (uint64_t)json_integer_value(json_at(own, "bytes"));
            slot->flows[dir].ops += (uint64_t)json_integer_value(json_at(own, "ops"));
        }
    }
}

static json_t *flow_json(const struct flow *flow, double seconds)
{
    if (!flow->seen)
        return json_null();
    return json_pack("{s:o, s:o, s:o, s:o, s:n, s:n}", "bytes", json_count(flow->bytes), "ops",
                     json_count(flow->ops), "bytes_per_second",
                     json_measure((double)flow->bytes / seconds), "iops",
                     json_measure((double)flow->ops / seconds), "p50_ns", "p99_ns");
}

/* A sliver at the end, from ranks that finish just after an interval, joins the slot before it. */
static size_t close_gaps(struct timeline *timeline)
{
    size_t kept = 0;
    for (size_t i = 0; i < timeline->count; i++) {
        const struct timeline_slot slot = timeline->slots[i];
        struct timeline_slot *last = kept ? &timeline->slots[kept - 1] : NULL;
        if (slot.seconds > (last ? last->seconds + timeline->interval_seconds / 10 : 0)) {
            timeline->slots[kept++] = slot;
            continue;
        }
        for (size_t dir = 0; last && dir < COUNT_OF(directions); dir++) {
            last->seconds = fmax(last->seconds, slot.seconds);
            last->flows[dir].bytes += slot.flows[dir].bytes;
            last->flows[dir].ops += slot.flows[dir].ops;
        }
    }
    return kept;
}

json_t *timeline_finish(struct timeline *timeline)
{
    json_t *series = json_array();
    const size_t count = close_gaps(timeline);
    for (size_t i = 0; i < count; i++) {
        const struct timeline_slot *slot = &timeline->slots[i];
        const double seconds = slot->seconds - (i ? slot[-1].seconds : 0);
        json_array_append_new(series, json_pack("{s:f, s:o, s:o}", "seconds", slot->seconds, "read",
                                                flow_json(&slot->flows[0], seconds), "write",
                                                flow_json(&slot->flows[1], seconds)));
    }
    free(timeline->slots);
    return series;
}
