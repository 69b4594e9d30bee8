/* Draws from [0, count), where i comes with a chance proportional to (i + 1)^-exponent. */
#pragma once

#include <stdint.h>

struct zipf {
    double count, exponent;
    double area_start, area_end;
};

/* Takes constant time and memory, whatever the count. The exponent is above 0. */
struct zipf zipf_new(uint64_t count, double exponent);
uint64_t zipf_draw(const struct zipf *zipf, uint64_t *random_state);
