/*
 * Rejection-inversion (Hörmann and Derflinger, 1996). The curve x^-s is convex, so the area under
 * it from k - 1/2 to k + 1/2 is at least k^-s. A point drawn evenly from the whole area is kept if
 * it lies in the last k^-s of its strip.
 */
#include "base/zipf.h"

#include "base/permutation.h"

#include <math.h>

/* Under the curve, from 1 to x. */
static double area_to(double x, double exponent)
{
    const double power = 1 - exponent;
    return power == 0 ? log(x) : expm1(power * log(x)) / power;
}

static double place_of(double area, double exponent)
{
    const double power = 1 - exponent;
    return exp(power == 0 ? area : log1p(fmax(power * area, -1)) / power);
}

struct zipf zipf_new(uint64_t count, double exponent)
{
    return (struct zipf){(double)count, exponent, area_to(1.5, exponent) - 1,
                         area_to((double)count + 0.5, exponent)};
}

uint64_t zipf_draw(const struct zipf *zipf, uint64_t *random_state)
{
    for (;;) {
        const double area =
            zipf->area_start + random_share(random_state) * (zipf->area_end - zipf->area_start);
        const double k = fmin(fmax(round(place_of(area, zipf->exponent)), 1), zipf->count);
        if (k == 1 || area >= area_to(k + 0.5, zipf->exponent) - pow(k, -zipf->exponent))
            return (uint64_t)k - 1;
    }
}
