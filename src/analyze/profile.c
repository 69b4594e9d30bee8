#include "analyze/profile.h"

#include "base/arith.h"

#include <stdlib.h>
#include <string.h>

enum { SAMPLE_LIMIT = 2048, FIRST_SAMPLES = 8, SIZE_BITS = 8 };

/* The latency and the size's octave in one word, each plus one, or 0 if there is none. A read
 * at a file's end has neither: with small files every other read is such, and would be the median.
 */
static uint64_t pack_sample(const struct trace_event *event)
{
    if (!event->result)
        return 0;
    const uint64_t latency =
        event_is_timed(event) ? MIN(event->duration_ns + 1, UINT64_MAX >> SIZE_BITS) : 0;
    return latency << SIZE_BITS | (size_octave((uint64_t)event->result) + 1);
}

static inline void spread_add(struct spread *spread, uint64_t sample)
{
    if (sample >> SIZE_BITS)
        histogram_record(&spread->latency, (sample >> SIZE_BITS) - 1, 1);
    if ((uint8_t)sample)
        spread->sizes[(uint8_t)sample - 1]++;
}

const struct spread *tally_spread(const struct tally *tally, struct spread *scratch)
{
    if (tally->spread)
        return tally->spread;
    memset(scratch, 0, sizeof *scratch);
    for (size_t i = 0; i < tally->ops; i++)
        spread_add(scratch, tally->samples[i]);
    return scratch;
}

static void keep_sample(struct tally *tally, uint64_t sample)
{
    const uint64_t count = tally->ops;
    if (count == SAMPLE_LIMIT) {
        struct spread *spread = xcalloc(1, sizeof *spread);
        tally_spread(tally, spread);
        spread_add(spread, sample);
        tally->spread = spread;
        free(tally->samples);
        tally->samples = NULL;
        return;
    }
    if (count == 0 || (count >= FIRST_SAMPLES && (count & (count - 1)) == 0))
        tally->samples =
            xreallocarray(tally->samples, MAX(2 * count, FIRST_SAMPLES), sizeof sample);
    tally->samples[count] = sample;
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

static void add_time(struct profile *profile, const struct request *request, uint64_t start_ns,
                     uint64_t end_ns)
{
    profile->request_ns += end_ns - start_ns;
    const uint64_t until_ns = MAX(end_ns, profile->busy_until_ns);
    profile->busy_ns += until_ns - MAX(start_ns, profile->busy_until_ns);
    profile->busy_until_ns = until_ns;
    profile->in_flight++;
    profile->peak = MAX(profile->peak, profile->in_flight);
    if (end_ns - start_ns > profile->slowest_floor_ns)
        rank_slowest(profile, request);
}

void profiles_add(struct profile *const *profiles, size_t count, const struct request *request)
{
    const struct trace_event event = *request->event;
    if (event.result < 0) {
        for (size_t i = 0; i < count; i++)
            profiles[i]->tallies[event.op].failed++;
        return;
    }
    const uint64_t sample = pack_sample(&event), bytes = (uint64_t)event.result;
    const uint64_t end_ns = event_end_ns(&event);
    const bool unaligned = bytes && event_is_unaligned(&event);
    const enum succession succession = request->succession;
    for (size_t i = 0; i < count; i++) {
        struct tally *tally = &profiles[i]->tallies[event.op];
        if (tally->spread)
            spread_add(tally->spread, sample);
        else
            keep_sample(tally, sample);
        if (tally->ops++ == 0)
            tally->first_ns = event.start_ns;
        tally->last_ns = MAX(tally->last_ns, end_ns);
        if (bytes)
            tally->min_bytes = tally->bytes ? MIN(tally->min_bytes, bytes) : bytes;
        else
            tally->empty++;
        tally->max_bytes = MAX(tally->max_bytes, bytes);
        tally->bytes += bytes;
        tally->unaligned += unaligned;
        tally->successions[succession]++;
        if (end_ns > event.start_ns)
            add_time(profiles[i], request, event.start_ns, end_ns);
        else
            profiles[i]->untimed += !event_is_timed(&event);
    }
}

void profile_free(struct profile *profile)
{
    for (size_t i = 0; i < DIRECTIONS; i++) {
        free(profile->tallies[i].samples);
        free(profile->tallies[i].spread);
    }
}
