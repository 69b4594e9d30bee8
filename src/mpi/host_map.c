#include "mpi/host_map.h"

#include "base/alloc.h"
#include "base/arith.h"

#include <stdlib.h>

static void group_by_host(struct host_map *host_map)
{
    json_t *numbers = json_object();
    for (uint32_t rank = 0; rank < host_map->ranks; rank++) {
        const char *name = host_map_host(host_map, rank);
        if (!json_object_get(numbers, name))
            json_object_set_new(numbers, name, json_count(host_map->hosts++));
        host_map->host_of[rank] = (uint32_t)json_integer_value(json_object_get(numbers, name));
        host_map->starts[host_map->host_of[rank]]++;
    }
    json_decref(numbers);
    for (uint32_t host = 1; host <= host_map->hosts; host++)
        host_map->starts[host] += host_map->starts[host - 1];
    for (uint32_t rank = host_map->ranks; rank-- > 0;)
        host_map->by_host[--host_map->starts[host_map->host_of[rank]]] = rank;
}

/* A step as long as the fullest host leaves every host, unless one has over half of the ranks. */
static void shift(struct host_map *host_map)
{
    uint32_t step = 1;
    for (uint32_t host = 0; host_map->hosts > 1 && host < host_map->hosts; host++)
        step = MAX(step, host_map->starts[host + 1] - host_map->starts[host]);
    for (uint32_t at = 0; at < host_map->ranks; at++) {
        const uint32_t rank = host_map->by_host[at];
        host_map->shifted[rank] = host_map->by_host[(at + step) % host_map->ranks];
        host_map->unshifted +=
            host_map->host_of[rank] == host_map->host_of[host_map->shifted[rank]];
    }
}

struct host_map host_map_new(const json_t *names)
{
    const uint32_t ranks = (uint32_t)json_array_size(names);
    struct host_map host_map = {.ranks = ranks,
                                .names = names,
                                .host_of = xcalloc(ranks, sizeof(uint32_t)),
                                .by_host = xcalloc(ranks, sizeof(uint32_t)),
                                .starts = xcalloc(ranks + 1, sizeof(uint32_t)),
                                .shifted = xcalloc(ranks, sizeof(uint32_t))};
    group_by_host(&host_map);
    shift(&host_map);
    return host_map;
}

void host_map_free(struct host_map *host_map)
{
    free(host_map->host_of);
    free(host_map->by_host);
    free(host_map->starts);
    free(host_map->shifted);
}
