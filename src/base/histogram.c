#include "base/histogram.h"

#include "base/arith.h"

#include <math.h>

uint64_t histogram_bucket_middle_ns(uint32_t bucket)
{
    const uint32_t octave = bucket >> HISTOGRAM_SUB_BITS;
    const uint32_t shift = octave ? octave - 1 : 0;
    const uint64_t lower_ns = (uint64_t)(bucket - (shift << HISTOGRAM_SUB_BITS)) << shift;
    return lower_ns + (UINT64_C(1) << shift) / 2;
}

void histogram_merge(struct histogram *total, const struct histogram *part)
{
    if (counter_get(&part->count) == 0)
        return;
    const uint64_t min_ns = counter_get(&part->min_ns), max_ns = counter_get(&part->max_ns);
    if (counter_get(&total->count) == 0 || min_ns < counter_get(&total->min_ns))
        counter_set(&total->min_ns, min_ns);
    counter_set(&total->max_ns, MAX(counter_get(&total->max_ns), max_ns));
    counter_add(&total->sum_ns, counter_get(&part->sum_ns));
    /* The count is summed from the buckets, so that the two agree even while `part` moves. */
    for (uint32_t i = histogram_bucket(min_ns); i <= histogram_bucket(max_ns); i++) {
        const uint64_t count = counter_get(&part->buckets[i]);
        counter_add(&total->buckets[i], count);
        counter_add(&total->count, count);
    }
}

void histogram_subtract(struct histogram *later, const struct histogram *earlier)
{
    counter_add(&later->count, -counter_get(&earlier->count));
    counter_add(&later->sum_ns, -counter_get(&earlier->sum_ns));
    for (uint32_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        counter_add(&later->buckets[i], -counter_get(&earlier->buckets[i]));
}

uint64_t histogram_percentile_ns(const struct histogram *histogram, double fraction)
{
    const double rank = ceil(fraction * (double)counter_get(&histogram->count) - 1e-6);
    uint32_t bucket = 0;
    uint64_t seen = counter_get(&histogram->buckets[0]);
    while ((double)seen < MAX(rank, 1) && bucket + 1 < HISTOGRAM_BUCKETS)
        seen += counter_get(&histogram->buckets[++bucket]);
    const uint64_t middle_ns = histogram_bucket_middle_ns(bucket);
    return MIN(MAX(middle_ns, counter_get(&histogram->min_ns)), counter_get(&histogram->max_ns));
}
