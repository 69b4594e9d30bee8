/*
 * The random offsets that gdsio takes. Its random writes leave gaps, so verifying them means going
 * to the same places. They are every second number of MT19937-64 (Nishimura and Matsumoto, 2004),
 * scaled to the range.
 */
#pragma once

#include <stdint.h>

enum { TWISTER_WORDS = 312 };

struct gdsio_order {
    uint64_t words[TWISTER_WORDS];
    uint32_t at;
};

void gdsio_order_start(struct gdsio_order *order, uint64_t seed);
/* From 0 to `last`, which is below UINT64_MAX. */
uint64_t gdsio_order_next(struct gdsio_order *order, uint64_t last);
