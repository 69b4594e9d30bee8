/* The controllers through which an NVMe namespace is reached. */
#pragma once

#include "base/alloc.h"

#include <stdint.h>

/* With native multipath, the namespace nvmeXnY has a hidden block device nvmeXcZnY for each
 * controller nvmeZ that reaches it. Returns their folders in sysfs, ended by NULL. */
const char **nvme_hidden_paths(struct arena *arena, const char *disk);
/* "nvmeZ" for the name of a hidden path, else NULL. */
const char *nvme_controller_of_path(struct arena *arena, const char *name);

/* Whether the kernel chooses among the disk's paths by the NUMA node that submits the IO. */
bool nvme_path_depends_on_node(struct arena *arena, const char *disk);
/* The resolved sysfs folders of the controllers that carry the IO which is submitted on a NUMA
 * node, or on any if `node` is negative. The list ends with NULL. */
const char **nvme_controllers(struct arena *arena, const char *disk, int32_t node);
