/* The way down from a path to its devices, which storage.c and network.c share. */
#pragma once

#include "base/alloc.h"
#include "topo/storage_info.h"

struct descent {
    struct arena *arena;
    struct storage *storage; /* collects what is found */
    struct storage_use use;
    const char *dead_end; /* why the first branch that reached no PCI device did not */
    uint32_t depth;
    bool below_block; /* in the file behind a loop device */
};

#define descent_stop(descent, ...)                                                                 \
    ((descent)->dead_end =                                                                         \
         (descent)->dead_end ? (descent)->dead_end : arena_printf((descent)->arena, __VA_ARGS__))

/* Adds the PCI device that a resolved sysfs path, of something called `name`, lies under. */
void descend_to_pci(struct descent *descent, const char *path, const char *name);
