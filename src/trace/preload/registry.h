/* A number for each of libcufile's handles, which any thread may look up without a lock. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { REGISTRY_BITS = 18, REGISTRY_PROBES = 32 };

/* A zeroed registry is empty, and takes memory only where it is used. */
struct registry {
    struct registration {
        const void *_Atomic key;
        _Atomic uint64_t value;
    } slots[(1 << REGISTRY_BITS) + REGISTRY_PROBES];
};

/* The slot that holds `wanted`, among those in which `key` may lie; or NULL. */
static inline struct registration *registry_find(struct registry *registry, const void *key,
                                                 const void *wanted)
{
    const uint64_t home = (uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - REGISTRY_BITS);
    for (uint64_t i = home; key && i < home + REGISTRY_PROBES; i++)
        if (registry->slots[i].key == wanted)
            return &registry->slots[i];
    return NULL;
}

static inline uint64_t registry_get(struct registry *registry, const void *key, uint64_t otherwise)
{
    const struct registration *slot = registry_find(registry, key, key);
    return slot ? slot->value : otherwise;
}

/* False if there is no room. */
static inline bool registry_put(struct registry *registry, const void *key, uint64_t value)
{
    struct registration *slot = registry_find(registry, key, key);
    while (!slot) {
        const void *vacant = NULL;
        slot = registry_find(registry, key, vacant);
        if (!slot)
            return false;
        if (!atomic_compare_exchange_strong(&slot->key, &vacant, key))
            slot = NULL;
    }
    slot->value = value;
    return true;
}

static inline void registry_remove(struct registry *registry, const void *key)
{
    struct registration *slot = registry_find(registry, key, key);
    if (slot)
        slot->key = NULL;
}
