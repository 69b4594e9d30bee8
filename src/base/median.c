#include "base/median.h"

#include <math.h>
#include <stdlib.h>

int compare_doubles(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double sorted_median(const double *values, size_t count)
{
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

struct range range_of(double *values, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!isnan(values[i]))
            values[kept++] = values[i];
    if (kept == 0)
        return (struct range){NAN, NAN, NAN, 0};
    qsort(values, kept, sizeof *values, compare_doubles);
    return (struct range){sorted_median(values, kept), values[0], values[kept - 1], kept};
}

double median(double *values, size_t count)
{
    return range_of(values, count).median;
}
