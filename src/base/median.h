#pragma once

#include <stddef.h>

/* For qsort. */
int compare_doubles(const void *left, const void *right);
/* Of at least one value. */
double sorted_median(const double *values, size_t count);
/* The median of the values that are not NaN, or NaN. Reorders them. */
double median(double *values, size_t count);

struct range {
    double median, least, most;
    size_t count;
};
/* Of the values that are not NaN; all NaN if there is none. Reorders them. */
struct range range_of(double *values, size_t count);
