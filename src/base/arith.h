/* Arithmetic that evaluates each argument once. The macros of <sys/param.h> evaluate one twice, so
 * MAX(ns_until(deadline), 1) could be 0 there. */
#pragma once

#include <stdint.h>

#define ARITH_DEFINE(type, suffix)                                                                 \
    static inline type min_##suffix(type first, type second)                                       \
    {                                                                                              \
        return first < second ? first : second;                                                    \
    }                                                                                              \
    static inline type max_##suffix(type first, type second)                                       \
    {                                                                                              \
        return first > second ? first : second;                                                    \
    }
ARITH_DEFINE(int32_t, i32)
ARITH_DEFINE(uint32_t, u32)
ARITH_DEFINE(int64_t, i64)
ARITH_DEFINE(uint64_t, u64)
ARITH_DEFINE(double, f64)

/* clang-format off */
#define ARITH_CALL(name, first, second)                                                            \
    _Generic((first) + (second), int32_t: name##_i32, uint32_t: name##_u32, int64_t: name##_i64,   \
             uint64_t: name##_u64, double: name##_f64)((first), (second))
/* clang-format on */

#define MIN(first, second) ARITH_CALL(min, first, second)
#define MAX(first, second) ARITH_CALL(max, first, second)

static inline uint64_t div_round_up(uint64_t value, uint64_t step)
{
    return (value + step - 1) / step;
}

static inline uint64_t round_up(uint64_t value, uint64_t step)
{
    return div_round_up(value, step) * step;
}
