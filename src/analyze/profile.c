#include "analyze/profile.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { LISTED_LIMIT = 2048, LISTED_FIRST = 4 };

static void spread_add(struct spread *spread, const struct trace_event *event)
{
    const uint64_t bytes = event_moved_bytes(event);
    if (event_is_timed(event))
        histogram_record(&spread->latency, event->duration_ns, 1);
    if (!bytes)
        return;
    spread->sizes[size_octave(bytes)]++;
    spread->min_bytes = spread->min_bytes ? MIN(spread->min_bytes, bytes) : bytes;
    spread->max_bytes = MAX(spread->max_bytes, bytes);
}

const struct spread *tally_spread(const struct tally *tally, struct spread *scratch)
{
    if (tally->spread)
        return tally->spread;
    memset(scratch, 0, sizeof *scratch);
    for (size_t i = 0; i < tally->ops; i++)
        __builtin_prefetch(tally->listed[i]);
    for (size_t i = 0; i < tally->ops; i++)
        spread_add(scratch, tally->listed[i]);
    return scratch;
}

static void remember(struct tally *tally, const struct trace_event *event)
{
    const uint64_t count = tally->ops;
    if (count == LISTED_LIMIT) {
        struct spread *spread = xcalloc(1, sizeof *spread);
        tally_spread(tally, spread);
        tally->spread = spread;
        free(tally->listed);
        tally->listed = NULL;
    }
    if (tally->spread) {
        spread_add(tally->spread, event);
        return;
    }
    if (count == 0 || (count >= LISTED_FIRST && powerof2(count)))
        tally->listed = xreallocarray(tally->listed, MAX(2 * count, LISTED_FIRST),
                                      sizeof(const struct trace_event *));
    tally->listed[count] = event;
}

static void rank_slowest(struct profile *profile, const struct request *request)
{
    const struct request **slowest = profile->slowest;
    size_t at = SLOWEST_COUNT - 1;
    for (; at; at--) {
        if (slowest[at - 1] && slowest[at - 1]->event->duration_ns >= request->event->duration_ns)
            break;
        slowest[at] = slowest[at - 1];
    }
    slowest[at] = request;
    if (slowest[SLOWEST_COUNT - 1])
        profile->slowest_floor_ns = slowest[SLOWEST_COUNT - 1]->event->duration_ns;
}

static void add_time(struct profile *profile, const struct request *request)
{
    const uint64_t start_ns = request->event->start_ns, end_ns = event_end_ns(request->event);
    profile->request_ns += end_ns - start_ns;
    if (end_ns > profile->busy_until_ns) {
        profile->busy_ns += end_ns - MAX(start_ns, profile->busy_until_ns);
        profile->busy_until_ns = end_ns;
    }
    profile->in_flight++;
    profile->peak = MAX(profile->peak, profile->in_flight);
    if (end_ns - start_ns > profile->slowest_floor_ns)
        rank_slowest(profile, request);
}

void profile_add(struct profile *profile, const struct request *request)
{
    const struct trace_event *event = request->event;
    struct tally *tally = &profile->tallies[event->op];
    if (event->result < 0) {
        tally->failed++;
        return;
    }
    remember(tally, event);
    if (tally->ops++ == 0)
        tally->first_ns = event->start_ns;
    tally->last_ns = MAX(tally->last_ns, event_end_ns(event));
    tally->bytes += (uint64_t)event->result;
    tally->empty += event->result == 0;
    tally->unaligned += event->result && event_is_unaligned(event);
    tally->sequential += request->succession == SUCCESSION_SEQUENTIAL;
    tally->jumps += request->succession == SUCCESSION_JUMP;
    profile->untimed += !event_is_timed(event);
    if (event_time_ns(event))
        add_time(profile, request);
}

void profile_free(struct profile *profile)
{
    for (size_t i = 0; i < DIRECTIONS; i++) {
        free(profile->tallies[i].listed);
        free(profile->tallies[i].spread);
    }
}
