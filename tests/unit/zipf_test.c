#include "base/zipf.h"

#include "base/alloc.h"

#include <criterion/criterion.h>
#include <math.h>

enum { COUNT = 50, DRAWS = 400000 };

Test(zipf, each_value_comes_as_often_as_its_weight_says)
{
    static const double exponents[] = {0.001, 0.5, 0.99, 1, 1.2, 3, 10};
    for (size_t i = 0; i < COUNT_OF(exponents); i++) {
        const struct zipf zipf = zipf_new(COUNT, exponents[i]);
        uint64_t state = i, seen[COUNT] = {0};
        for (int draw = 0; draw < DRAWS; draw++) {
            const uint64_t value = zipf_draw(&zipf, &state);
            cr_assert_lt(value, COUNT);
            seen[value]++;
        }
        double total = 0;
        for (int k = 1; k <= COUNT; k++)
            total += pow(k, -exponents[i]);
        for (int k = 1; k <= COUNT; k++) {
            const double expected = DRAWS * pow(k, -exponents[i]) / total;
            cr_assert_leq(fabs((double)seen[k - 1] - expected), 5 * sqrt(expected) + 1,
                          "exponent %g, value %d", exponents[i], k);
        }
    }
}

Test(zipf, the_extremes_of_the_count_stay_in_range)
{
    uint64_t state = 1, highest = 0;
    const struct zipf one = zipf_new(1, 0.9), huge = zipf_new(UINT64_C(1) << 48, 0.5);
    for (int draw = 0; draw < 1000; draw++) {
        cr_assert_eq(zipf_draw(&one, &state), 0);
        const uint64_t value = zipf_draw(&huge, &state);
        highest = value > highest ? value : highest;
    }
    cr_assert_eq(highest >> 47, 1);
}
