#include "base/arith.h"

#include <criterion/criterion.h>

static uint64_t count_down(uint64_t *left)
{
    return --*left;
}

/* As a clock does, the argument has another value each time that it is read. */
Test(arith, an_argument_is_evaluated_once)
{
    uint64_t left = 3;
    cr_expect_eq(MAX(count_down(&left), 1), 2);
    cr_expect_eq(left, 2);
    cr_expect_eq(MIN(5, count_down(&left)), 1);
    cr_expect_eq(left, 1);
}

Test(arith, the_result_has_the_common_type)
{
    cr_expect_eq(MIN(INT64_C(-1), 1), -1);
    cr_expect_eq(MAX(UINT64_MAX, 1), UINT64_MAX);
    cr_expect_float_eq(MAX(1, 1.5), 1.5, 0);
}
