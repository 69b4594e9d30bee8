#include "workload/gdsio_order.h"

void gdsio_order_start(struct gdsio_order *order, uint64_t seed)
{
    order->at = 0;
    for (uint64_t i = 0; i < TWISTER_WORDS; i++) {
        order->words[i] = seed;
        seed = UINT64_C(6364136223846793005) * (seed ^ seed >> 62) + i + 1;
    }
}

static uint64_t twist(struct gdsio_order *order)
{
    const uint64_t low_bits = 0x7fffffff;
    const uint32_t at = order->at, next = order->at = (at + 1) % TWISTER_WORDS;
    const uint64_t joined = (order->words[at] & ~low_bits) | (order->words[next] & low_bits);
    uint64_t value = order->words[at] = order->words[(at + TWISTER_WORDS / 2) % TWISTER_WORDS] ^
                                        joined >> 1 ^ (joined & 1) * UINT64_C(0xb5026f5aa96619e9);
    value ^= value >> 29 & UINT64_C(0x5555555555555555);
    value ^= value << 17 & UINT64_C(0x71d67fffeda60000);
    value ^= value << 37 & UINT64_C(0xfff7eee000000000);
    return value ^ value >> 43;
}

uint64_t gdsio_order_next(struct gdsio_order *order, uint64_t last)
{
    twist(order);
    return (uint64_t)((unsigned __int128)twist(order) * (last + 1) >> 64);
}
