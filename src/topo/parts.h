/* A machine's CPUs, NUMA nodes and PCIe tree, as plain data. */
#pragma once

#include "base/alloc.h"
#include "base/pci.h"
#include "gpu/inventory.h"

enum { NOT_KNOWN = -1 };
enum { CPU_LIMIT = 8192 }; /* Linux's own */

/* Where CPUs, memory or a device lie, by the kernel's numbers. Either may be NOT_KNOWN. */
struct locality {
    int32_t node, package;
};

enum part_kind {
    PART_HOST_BRIDGE,
    PART_PORT,   /* a root port or a switch's downstream port: the upper end of one link */
    PART_SWITCH, /* represented by its upstream port */
    PART_GPU,
    PART_NVME,
    PART_STORAGE, /* any other storage controller */
    PART_NIC,
    PART_OTHER,
};

struct part {
    enum part_kind kind;
    uint32_t number; /* its place in the topology's `parts` */
    struct part *parent, *first_child, *next_sibling;
    struct pci_address pci; /* of a host bridge, the domain and the bus that it leads to */
    struct locality locality;
    const char **names; /* the kernel's: mlx5_0 and ib0, nvme0n1; the best known first */
    size_t name_count;
    const char *model;            /* or NULL */
    double link_bytes_per_second; /* PCIe, one way; 0 when unknown */
    double wire_bytes_per_second; /* a NIC's network ports together; 0 when unknown */
    struct gpu *gpu;
};

struct gpu {
    struct gpu_info info;
    const struct part *part; /* NULL if the PCIe tree lacks it */
    bool numbered;           /* false if the driver keeps it from this process, as in a container */
};

struct cpu {
    int32_t number;
    uint32_t core; /* below the topology's cpu_count; hyperthreads share it */
    struct locality locality;
    bool allowed; /* to this process, by its cpuset and its affinity */
};

struct numa_node {
    int32_t number;
    uint64_t memory_bytes;
    bool allowed;
};

struct topology {
    struct arena arena;
    const char *name;    /* the product or the host, or NULL */
    bool foreign;        /* another machine's: this one's paths and sysfs say nothing about it */
    struct part **parts; /* parents before their children */
    size_t part_count;
    struct gpu *gpus; /* in order of index, those with none last */
    size_t gpu_count;
    struct cpu *cpus; /* in order of number */
    size_t cpu_count;
    struct numa_node *nodes;
    size_t node_count;
};

/* A device or a bridge, or NULL. */
static inline const struct part *topology_find(const struct topology *topology,
                                               struct pci_address address)
{
    for (size_t i = 0; i < topology->part_count; i++)
        if (topology->parts[i]->parent && pci_compare(topology->parts[i]->pci, address) == 0)
            return topology->parts[i];
    return NULL;
}
