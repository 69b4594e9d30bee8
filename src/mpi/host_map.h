/* Which ranks share a host. */
#pragma once

#include "base/alloc.h"
#include "base/json.h"

struct host_map {
    uint32_t ranks, hosts;
    const json_t *names; /* each rank's host */
    uint32_t *host_of;   /* by rank; hosts are numbered as they first appear */
    uint32_t *by_host;   /* the ranks, host by host */
    uint32_t *starts;    /* where each host's ranks start there, and then `ranks` */
    uint32_t *shifted;   /* by rank: whose data it reads under --shift */
    uint32_t unshifted;  /* how many then read data of their own host */
};

/* `names` must outlive it. */
struct host_map host_map_new(const json_t *names, struct arena *arena);

/* "rank 2 on node7 (and 3 more)". `hosts` has each rank's host, where that is known. */
struct rank_name {
    char text[128];
};
struct rank_name rank_name(const json_t *hosts, uint32_t rank, uint32_t others);

static inline const char *host_map_host(const struct host_map *host_map, uint32_t rank)
{
    return json_string_value(json_array_get(host_map->names, rank));
}
