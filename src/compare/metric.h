/* The figures that are judged, and their values in the runs of a pool. */
#pragma once

#include "compare/pair.h"
#include "compare/stats.h"

struct metric {
    const char *name, *direction, *path;
    bool is_latency;
};

enum { METRIC_COUNT = 9 };
extern const struct metric metrics[METRIC_COUNT];

bool metric_applies(const struct metric *metric, const struct pair *pair);
/* From the ok runs that measured it. */
struct sample metric_sample(struct arena *arena, struct pool pool, const struct metric *metric);
