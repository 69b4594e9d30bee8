/* A number for each of libcufile's handles, which any thread may look up without a lock. */
#pragma once

#include "trace/preload/preload.h"

enum { REGISTRY_BITS = 18, REGISTRY_PROBES = 32 };

/* A zeroed registry is empty, and takes memory only where it is used. */
struct registry {
    _Atomic unsigned reach; /* no key lies this far from its first choice of slot */
    struct registration {
        const void *_Atomic key;
        _Atomic uint64_t value;
    } slots[(1 << REGISTRY_BITS) + REGISTRY_PROBES];
};

static inline struct registration *registry_home(struct registry *registry, const void *key)
{
    return &registry->slots[hash_bits((uintptr_t)key, REGISTRY_BITS)];
}

/* The slot that holds `wanted`, among those in which `key` may lie; or NULL. A vacant slot
 * holds NULL. */
static inline struct registration *registry_find(struct registry *registry, const void *key,
                                                 const void *wanted)
{
    struct registration *home = registry_home(registry, key);
    const unsigned probes = wanted ? registry->reach : REGISTRY_PROBES;
    for (struct registration *slot = home; key && slot < home + probes; slot++)
        if (slot->key == wanted)
            return slot;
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
        raise_to(&registry->reach, (unsigned)(slot - registry_home(registry, key)) + 1);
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
