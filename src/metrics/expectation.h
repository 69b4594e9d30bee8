/* The bounds of --expect, such as read.p99<2ms. */
#pragma once

#include "metrics/metrics.h"

enum comparison { IS_AT_LEAST, IS_AT_MOST, IS_EQUAL, IS_ABOVE, IS_BELOW };

struct expectation {
    const char *group; /* NULL for the run's total */
    char member[128];  /* a job's name or a GPU's index; "" for each of the group */
    struct figure figure;
    enum comparison comparison;
    double bound;
};

bool expectation_parse(const char *text, struct expectation *expectation, struct error *error);
/* A figure that was not measured meets no bound. */
bool expectation_holds(const struct expectation *expectation, double value);
