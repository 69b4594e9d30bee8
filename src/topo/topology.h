/* Reads a machine's topology through hwloc. */
#pragma once

#include "topo/parts.h"

/* `xml` names an lstopo export, or is NULL for this machine. The GPUs take their numbers from
 * `inventory`; where that is NULL or empty they are numbered by address, as nvidia-smi would. */
struct topology *topology_load(const char *xml, const struct gpu_inventory *inventory,
                               struct error *error);
void topology_free(struct topology *topology);

/* The CPUs of a node, or with NOT_KNOWN those allowed, as in 0-13,28-41. */
const char *topology_cpu_list(const struct topology *topology, int32_t node, struct arena *arena);

/* Whether storage can lie behind it. */
static inline bool part_is_device(const struct part *part)
{
    return part->kind == PART_NVME || part->kind == PART_STORAGE || part->kind == PART_NIC;
}

/* For people: "GPU 3", "mlx5_0", "switch 0000:03:00.0", or its address. */
struct short_text part_label(const struct part *part);
