#include "analyze/phases.h"

#include "base/arith.h"

#include <math.h>

enum {
    STEPS = 50,         /* a pause, and a step that is judged, last a fiftieth of the time */
    STEP_REQUESTS = 16, /* or more */
    PAUSE_GAPS = 10,    /* times the median gap between requests */
    CHANGE_LIMIT = 100,
    SIGNIFICANT_ERRORS = 4,
};
#define SHORTEST_PAUSE_NS (10 * NS_PER_MS)

/* Each trait is scaled so that a difference of 1 is a change: 40 points of the share of writes, or
 * sizes of about eight times. */
enum { TRAIT_WRITES, TRAIT_SIZE, TRAITS };
static const double trait_units[TRAITS] = {0.4, 2.9};

struct character {
    uint64_t count, sums[TRAITS], squares[TRAITS];
};

struct cutter {
    struct arena *arena;
    const struct request *requests;
    uint64_t step_ns;
    struct phase *phases;
    size_t phase_count, changes;
};

static uint64_t trait_of(const struct trace_event *event, size_t trait)
{
    return trait == TRAIT_WRITES ? event->op == TRACE_WRITE : size_octave(event->size_bytes);
}

static double mean(const struct character *character, size_t trait)
{
    return (double)character->sums[trait] / (double)character->count;
}

static double variance(const struct character *character, size_t trait)
{
    const double average = mean(character, trait);
    return (double)character->squares[trait] / (double)character->count - average * average;
}

/* The difference must be large, and more than chance gives in a steady mix. */
static bool differs(const struct character *a, const struct character *b)
{
    for (size_t trait = 0; a->count && b->count && trait < TRAITS; trait++) {
        const double distance = fabs(mean(a, trait) - mean(b, trait));
        const double error = sqrt(fabs(MAX(variance(a, trait), variance(b, trait))) *
                                  (1 / (double)a->count + 1 / (double)b->count));
        if (distance >= trait_units[trait] && distance >= SIGNIFICANT_ERRORS * error)
            return true;
    }
    return false;
}

static struct character read_step(const struct cutter *cutter, size_t begin, size_t end)
{
    struct character step = {0};
    for (size_t i = begin; i < end; i++, step.count++) {
        const struct trace_event *event = request_event(cutter->requests, i, end);
        if (step.count >= STEP_REQUESTS &&
            event->start_ns - cutter->requests[begin].event->start_ns >= cutter->step_ns)
            break;
        for (size_t trait = 0; trait < TRAITS; trait++) {
            const uint64_t value = trait_of(event, trait);
            step.sums[trait] += value;
            step.squares[trait] += value * value;
        }
    }
    return step;
}

/* The place that leaves the requests nearest to `before` on its left and to `after` on its right.
 */
static size_t best_cut(const struct cutter *cutter, size_t begin, size_t end,
                       const struct character *before, const struct character *after)
{
    double slopes[TRAITS], middles[TRAITS], cost = 0, least = INFINITY;
    for (size_t trait = 0; trait < TRAITS; trait++) {
        slopes[trait] = (mean(after, trait) - mean(before, trait)) / pow(trait_units[trait], 2);
        middles[trait] = (mean(after, trait) + mean(before, trait)) / 2;
    }
    size_t best = end;
    for (size_t i = begin; i < end; i++) {
        for (size_t trait = 0; trait < TRAITS; trait++)
            cost += slopes[trait] *
                    ((double)trait_of(cutter->requests[i].event, trait) - middles[trait]);
        if (cost < least) {
            least = cost;
            best = i + 1;
        }
    }
    return best;
}

/* Where the phase that starts at `begin` ends. */
static size_t find_change(const struct cutter *cutter, size_t begin, size_t end)
{
    struct character phase = read_step(cutter, begin, end);
    for (size_t previous = begin, at = begin + phase.count; at < end;) {
        const struct character step = read_step(cutter, at, end);
        if (differs(&phase, &step) && step.count >= STEP_REQUESTS) {
            /* The step may straddle the change, so the next one shows better what follows. */
            const struct character next = read_step(cutter, at + step.count, end);
            return best_cut(cutter, previous, at + step.count, &phase,
                            differs(&phase, &next) ? &next : &step);
        }
        phase.count += step.count;
        for (size_t trait = 0; trait < TRAITS; trait++) {
            phase.sums[trait] += step.sums[trait];
            phase.squares[trait] += step.squares[trait];
        }
        previous = at;
        at += step.count;
    }
    return end;
}

static void cut_burst(struct cutter *cutter, const struct phase *burst)
{
    for (size_t at = burst->begin; at < burst->end;) {
        const size_t end =
            cutter->changes < CHANGE_LIMIT ? find_change(cutter, at, burst->end) : burst->end;
        cutter->changes += end < burst->end;
        *ARENA_PUSH(cutter->arena, cutter->phases, cutter->phase_count) =
            (struct phase){.begin = at,
                           .end = end,
                           .start_ns = cutter->requests[at].event->start_ns,
                           .after_pause = at == burst->begin && at > 0};
        at = end;
    }
}

/* A pause is long for the trace, and for the pace of its requests. */
static uint64_t shortest_pause_ns(const struct request *requests, size_t count)
{
    struct histogram gaps = {0};
    const size_t stride = count / 4096 | 1;
    histogram_record(&gaps, 0, 1);
    for (size_t i = 1; i < count; i += stride)
        histogram_record(&gaps, requests[i].event->start_ns - requests[i - 1].event->start_ns, 1);
    const uint64_t paced_ns = PAUSE_GAPS * histogram_percentile_ns(&gaps, 0.5);
    const uint64_t span_ns = requests[count - 1].event->start_ns - requests[0].event->start_ns;
    return MAX(MAX(span_ns / STEPS, paced_ns), SHORTEST_PAUSE_NS);
}

struct phase *phases_find(struct arena *arena, const struct request *requests, size_t count,
                          size_t *phase_count)
{
    struct cutter cutter = {.arena = arena, .requests = requests};
    struct phase *bursts = NULL, *burst = NULL;
    size_t burst_count = 0;
    const uint64_t pause_ns = count ? shortest_pause_ns(requests, count) : 0;
    for (size_t i = 0; i < count; i++) {
        const struct trace_event *event = request_event(requests, i, count);
        if (!burst || event->start_ns >= burst->end_ns + pause_ns) {
            burst = ARENA_PUSH(arena, bursts, burst_count);
            *burst = (struct phase){.begin = i, .start_ns = event->start_ns};
        }
        burst->end = i + 1;
        burst->end_ns = MAX(burst->end_ns, event_end_ns(event));
    }
    for (size_t i = 0; i < burst_count; i++)
        cutter.step_ns += (bursts[i].end_ns - bursts[i].start_ns) / STEPS;
    for (size_t i = 0; i < burst_count; i++)
        cut_burst(&cutter, &bursts[i]);
    *phase_count = cutter.phase_count;
    return cutter.phases;
}
