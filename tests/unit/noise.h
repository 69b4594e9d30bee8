/* Seeded noise and made-up runs, for the simulations of the gate. */
#pragma once

#include "base/histogram.h"
#include "base/json.h"
#include "base/pattern_word.h"

#include <math.h>
#include <stdlib.h>

/* Enough to notice a fault. The published figures take more, by GPUIO_SWEEPS. */
static inline int sweep_count(void)
{
    const char *text = getenv("GPUIO_SWEEPS");
    return text ? (int)strtol(text, NULL, 10) : 250;
}

static inline double uniform(void)
{
    static uint64_t draws;
    return ((double)(hash_pair(1, draws++) >> 11) + 0.5) * 0x1p-53;
}

static inline double normal(void)
{
    const double radius = sqrt(-2 * log(uniform()));
    return radius * cos(2 * M_PI * uniform());
}

static inline const json_t *first_metric(const json_t *comparison)
{
    return json_array_get(json_at(json_array_get(json_at(comparison, "points"), 0), "metrics"), 0);
}

/* Student's t with three degrees of freedom, whose deviation is the root of 3. */
static inline double student_3(void)
{
    double squares = 0;
    for (int i = 0; i < 3; i++)
        squares += pow(normal(), 2);
    return normal() / sqrt(squares / 3);
}

static inline json_t *blank_point(size_t runs)
{
    json_t *point = json_pack("{s:s, s:[]}", "status", "ok", "runs");
    for (size_t i = 0; i < runs; i++)
        json_array_append_new(json_at(point, "runs"),
                              json_pack("{s:s, s:{s:f, s:{s:f}}}", "status", "ok", "read",
                                        "bytes_per_second", 0.0, "latency_ns", "p99", 0.0));
    return point;
}

/* p99 is rounded as a histogram does it, which makes ties. */
static inline void set_run(const json_t *run, double bytes_per_second, double p99_ns)
{
    json_real_set(json_at(run, "read/bytes_per_second"), bytes_per_second);
    json_real_set(json_at(run, "read/latency_ns/p99"),
                  (double)histogram_bucket_middle_ns(histogram_bucket((uint64_t)p99_ns)));
}
