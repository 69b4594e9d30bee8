/* Finds the mount and the devices under a path. */
#pragma once

#include "base/alloc.h"
#include "topo/storage_info.h"
#include "topo/sysfs.h"

/* The resolved sysfs folder of the block device that the path names, or NULL. It goes by the name
 * where the node is missing, as in a container. */
const char *storage_block_folder(struct arena *arena, const char *node);

/* A path of which nothing is known yet. */
struct storage *storage_new(struct arena *arena, const char *path);
/* Never fails: what cannot be known is said in the result, which lives in the arena. */
const struct storage *storage_resolve(struct arena *arena, const char *path);
const struct storage *storage_resolve_use(struct arena *arena, const char *path,
                                          struct storage_use use);
/* The same for a kernel name: a block device, an NVMe controller, a network interface or an HCA.
 * NULL if this machine has none of that name. */
const struct storage *storage_resolve_device(struct arena *arena, const char *name,
                                             struct storage_use use);
