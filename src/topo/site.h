/* Where in the PCIe tree a target's bytes enter the machine, and how far that is from each GPU. */
#pragma once

#include "topo/storage.h"
#include "topo/topology.h"

/* nvidia-smi's classes, nearest first. */
enum distance {
    DISTANCE_PIX,  /* through one switch at most */
    DISTANCE_PXB,  /* through several switches */
    DISTANCE_PHB,  /* through one host bridge */
    DISTANCE_NODE, /* between the host bridges of one NUMA node */
    DISTANCE_SYS,  /* between NUMA nodes */
    DISTANCE_UNKNOWN,
};

/* NULL for DISTANCE_UNKNOWN. */
const char *distance_name(enum distance distance);
/* Either part may be NULL. */
enum distance part_distance(const struct part *a, const struct part *b);
/* The lowest part that is, or lies above, both; NULL if they share no host bridge. */
const struct part *part_junction(const struct part *a, const struct part *b);

struct site {
    const struct storage *storage; /* NULL with no path */
    const struct part **devices;
    size_t device_count;
    const char *label;          /* the devices, for people: "nvme0n1 and 3 more" */
    const char *unknown_reason; /* why there are no devices, else NULL */
    const char *caveat;         /* why there may be more devices, else NULL */
    struct locality locality;   /* what the devices have in common */
    /* If multipath takes the path nearest to the CPU, `views` has the site as each node reaches it.
     */
    bool depends_on_node;
    struct site_view {
        int32_t node;
        const struct site *site;
    } * views;
    size_t view_count;
};

/* `near` is the text of --near and overrides what `path` leads to; either may be NULL. It fails
 * only if `near` names a device that is not there. The site lives in the arena. */
const struct site *site_locate(const struct topology *topology, struct arena *arena,
                               const char *path, const char *near, struct error *error);
/* The same for a given use: writes may go to other devices than reads. */
const struct site *site_locate_use(const struct topology *topology, struct arena *arena,
                                   const char *path, const char *near, struct storage_use use,
                                   struct error *error);
/* The part of the site that carries the IO of a CPU on that node; all of it for NOT_KNOWN. */
const struct site *site_from_node(const struct site *site, int32_t node);
/* The same for a worker that runs beside the GPU, which may be NULL. */
const struct site *site_from_gpu(const struct site *site, const struct gpu *gpu);

struct reach {
    /* The worst among drives, which all hold a share of the bytes; the best among NICs, since a
     * multi-rail client picks the nearest. */
    enum distance distance;
    uint32_t cost; /* orders GPUs by nearness to the site; equal ones tie */
};

/* For a worker that runs beside the GPU. */
struct reach site_reach(const struct site *site, const struct gpu *gpu);
/* The GPU that is nearest, a visible one if that is as near. NULL if none has a known distance. */
const struct gpu *site_nearest_gpu(const struct topology *topology, const struct site *site,
                                   bool only_visible);
/* Whether the step from `near` to `far` is one that costs throughput. */
bool site_is_far(const struct topology *topology, const struct site *site, const struct gpu *far,
                 const struct gpu *near);
