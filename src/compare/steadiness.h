/* Runs that are not one sample: they drift, or fall into two clusters. */
#pragma once

#include "compare/metric.h"

#define DEFAULT_THRESHOLD 0.05

/* For a throughput on the side of that name: {"code", "message"}, or NULL if it is steady. */
json_t *steadiness_check_side(const char *side, struct pool pool, const struct judged *metric,
                              double threshold);
/* The same for the pool's total throughput, at the default threshold. */
json_t *steadiness_check_pool(struct pool pool);
