/* A keyed random order of [0, count) that needs no memory. */
#pragma once

#include "base/pattern_word.h"

enum { PERMUTATION_ROUNDS = 3 };

struct permutation {
    uint64_t count, mask, keys[PERMUTATION_ROUNDS];
    uint32_t shift;
};

static inline struct permutation permutation_new(uint64_t count, uint64_t key)
{
    const uint32_t bits = count > 1 ? 64 - (uint32_t)__builtin_clzll(count - 1) : 0;
    struct permutation permutation = {count, (UINT64_C(1) << bits) - 1, {0}, bits / 2 + 1};
    for (uint32_t round = 0; round < PERMUTATION_ROUNDS; round++)
        permutation.keys[round] = hash_pair(key, round);
    return permutation;
}

/* Adding, multiplying by an odd number and folding the high bits down are each one to one on the
 * next power of two. A value past `count` goes round again, which keeps that true for `count`. */
static inline uint64_t permutation_at(const struct permutation *permutation, uint64_t index)
{
    do {
        for (uint32_t round = 0; round < PERMUTATION_ROUNDS; round++) {
            const uint64_t key = permutation->keys[round];
            index = (index + (key >> 17)) * (key | 1) & permutation->mask;
            index ^= index >> permutation->shift;
        }
    } while (index >= permutation->count);
    return index;
}

/* SplitMix64. */
static inline uint64_t random_next(uint64_t *state)
{
    return mix64(*state += GOLDEN_RATIO_64);
}

/* Evenly in [0, 1). */
static inline double random_share(uint64_t *state)
{
    return (double)(random_next(state) >> 11) * 0x1p-53;
}
