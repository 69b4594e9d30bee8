#include "metrics/pairs.h"

#include "base/median.h"
#include "metrics/metrics.h"
#include "result/result.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Well outside the few percent by which single runs differ. */
#define SLOW_SHARE 0.8

static const char *const classes[] = {"PIX", "PXB", "PHB", "NODE", "SYS"};

struct pair {
    size_t row;  /* the first pair of the same workload and target */
    size_t rank; /* in `classes`; past them when unknown */
    double bytes_per_second;
};

static const json_t *first_worker(const json_t *point)
{
    return json_array_get(json_at(first_job(point), "workers"), 0);
}

static size_t row_length(const json_t *point)
{
    const char *name = json_text_at(point, "name"), *last_word = strrchr(name, ' ');
    return last_word ? (size_t)(last_word - name) : 0;
}

static struct pair *read_pairs(const json_t *points)
{
    struct pair *pairs = xcalloc(json_array_size(points), sizeof *pairs);
    json_t *rows = json_object();
    const json_t *point;
    size_t i;
    json_array_foreach(points, i, point) {
        const char *name = json_text_at(point, "name");
        if (!json_object_getn(rows, name, row_length(point)))
            json_object_setn_new_nocheck(rows, name, row_length(point), json_count(i));
        pairs[i].row = (size_t)json_integer_value(json_object_getn(rows, name, row_length(point)));
        while (pairs[i].rank < COUNT_OF(classes) &&
               strcmp(classes[pairs[i].rank], json_text_at(first_worker(point), "distance")) != 0)
            pairs[i].rank++;
        pairs[i].bytes_per_second = point_median(point, NULL, METRIC_TOTAL_BW);
    }
    json_decref(rows);
    return pairs;
}

/* What the same target gives other GPUs that are no nearer: the best of each class's median.
 * Targets are not held against each other, since they may be different hardware. */
static double expected_throughput(const struct pair *pairs, size_t count, const struct pair *own)
{
    double expected = NAN, *values = xcalloc(count, sizeof *values);
    const size_t farthest = own->rank < COUNT_OF(classes) ? COUNT_OF(classes) - 1 : own->rank;
    for (size_t rank = own->rank; rank <= farthest; rank++) {
        size_t peers = 0;
        for (const struct pair *other = pairs + own->row; other < pairs + count; other++)
            if (other != own && other->row == own->row && other->rank == rank)
                values[peers++] = other->bytes_per_second;
        expected = fmax(expected, median(values, peers));
    }
    free(values);
    return expected;
}

static json_t *describe_pair(const json_t *point, double bytes_per_second, double expected)
{
    const char *rw = json_text_at(first_job(point), "options/rw");
    const char *operation = strstr(rw, "write") ? "write" : "read";
    const bool judged = !isnan(bytes_per_second) && !isnan(expected);
    return json_pack("{s:O, s:s%, s:O?, s:O?, s:O?, s:O?, s:O, s:o, s:o, s:o, s:o, s:o}", "point",
                     json_at(point, "name"), "row", json_text_at(point, "name"), row_length(point),
                     "target", json_at(point, "swept/target"), "gpu",
                     json_at(first_worker(point), "gpu"), "class",
                     json_at(first_worker(point), "distance"), "engine",
                     json_at(first_job(point), "options/engine"), "status",
                     json_at(point, "status"), "bytes_per_second", json_measure(bytes_per_second),
                     "p50_ns", json_measure(point_median(point, operation, METRIC_P50)), "p99_ns",
                     json_measure(point_median(point, operation, METRIC_P99)),
                     "expected_bytes_per_second", json_measure(expected), "slow",
                     judged ? json_boolean(bytes_per_second < SLOW_SHARE * expected) : json_null());
}

json_t *pairs_summarise(const json_t *points)
{
    struct pair *pairs = read_pairs(points);
    const size_t count = json_array_size(points);
    json_t *matrix = json_array();
    for (size_t first = 0; first < count; first++)
        for (size_t i = first; pairs[first].row == first && i < count; i++)
            if (pairs[i].row == first)
                json_array_append_new(
                    matrix, describe_pair(json_array_get(points, i), pairs[i].bytes_per_second,
                                          expected_throughput(pairs, count, &pairs[i])));
    free(pairs);
    return matrix;
}
