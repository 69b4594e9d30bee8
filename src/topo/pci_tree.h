/* The steps of topology_load that make the PCIe tree. */
#pragma once

#include "topo/parts.h"

#include <hwloc.h>

/* Adds a host bridge and all that lies under it. */
void pci_tree_add(struct topology *topology, hwloc_obj_t host_bridge, struct locality locality);
/* Adds what this machine's sysfs knows and hwloc does not. */
void pci_tree_refine(struct topology *topology);
/* Gives both ends of each link the same rate. */
void pci_tree_settle_links(struct topology *topology);
