/* What a set of requests adds up to: those of a file, a thread, a GPU, a phase, or all. */
#pragma once

#include "analyze/request.h"
#include "base/histogram.h"

enum { SLOWEST_COUNT = 5, SIZE_OCTAVES = 64 };

struct spread {
    struct histogram latency;
    uint64_t sizes[SIZE_OCTAVES]; /* requests, by size_octave of what they moved */
};

struct tally {
    uint64_t ops, bytes; /* that succeeded */
    uint64_t empty;      /* of those ops: moved nothing, as at the end of a file */
    uint64_t failed, unaligned, successions[SUCCESSIONS];
    uint64_t min_bytes, max_bytes;
    uint64_t first_ns, last_ns;
    /* A spread takes 20 KiB, too much for each of a million files, so a few samples are kept. */
    uint64_t *samples;
    struct spread *spread;
};

/* A zeroed profile is empty. */
struct profile {
    struct tally tallies[DIRECTIONS];
    uint64_t untimed;
    uint64_t request_ns; /* the sum of the latencies */
    uint64_t busy_ns;    /* with at least one request in flight */
    uint64_t busy_until_ns;
    uint32_t in_flight, peak;
    uint64_t slowest_floor_ns;
    const struct request *slowest[SLOWEST_COUNT]; /* slowest first, then NULL */
};

/* Requests must come in the order of their start. One that succeeds and takes time is counted in
 * flight, until the caller lowers `in_flight`. */
void profiles_add(struct profile *const *profiles, size_t count, const struct request *request);
void profile_free(struct profile *profile);

/* The result may be `scratch`. */
const struct spread *tally_spread(const struct tally *tally, struct spread *scratch);

static inline uint64_t profile_ops(const struct profile *profile)
{
    return profile->tallies[TRACE_READ].ops + profile->tallies[TRACE_WRITE].ops;
}

static inline uint64_t profile_bytes(const struct profile *profile)
{
    return profile->tallies[TRACE_READ].bytes + profile->tallies[TRACE_WRITE].bytes;
}

static inline uint64_t profile_failed(const struct profile *profile)
{
    return profile->tallies[TRACE_READ].failed + profile->tallies[TRACE_WRITE].failed;
}

static inline bool profile_is_empty(const struct profile *profile)
{
    return profile_ops(profile) + profile_failed(profile) == 0;
}
