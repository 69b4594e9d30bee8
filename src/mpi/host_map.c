#include "mpi/host_map.h"

#include "base/arith.h"

#include <stdio.h>
#include <string.h>

static void group_by_host(struct host_map *host_map)
{
    json_t *numbers = json_object();
    for (uint32_t rank = 0; rank < host_map->ranks; rank++) {
        const char *name = host_map_host(host_map, rank);
        host_map->host_of[rank] = json_intern(numbers, name, strlen(name));
        host_map->starts[host_map->host_of[rank]]++;
    }
    host_map->hosts = (uint32_t)json_object_size(numbers);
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

struct host_map host_map_new(const json_t *names, struct arena *arena)
{
    const uint32_t ranks = (uint32_t)json_array_size(names);
    struct host_map host_map = {.ranks = ranks,
                                .names = names,
                                .host_of = arena_alloc(arena, ranks, sizeof(uint32_t)),
                                .by_host = arena_alloc(arena, ranks, sizeof(uint32_t)),
                                .starts = arena_alloc(arena, ranks + 1, sizeof(uint32_t)),
                                .shifted = arena_alloc(arena, ranks, sizeof(uint32_t))};
    group_by_host(&host_map);
    shift(&host_map);
    return host_map;
}

struct rank_name rank_name(const json_t *hosts, uint32_t rank, uint32_t others)
{
    const char *host = json_string_value(json_array_get(hosts, rank));
    char more[32] = "";
    if (others)
        snprintf(more, sizeof more, " (and %u more)", others);
    struct rank_name name;
    snprintf(name.text, sizeof name.text, "rank %u%s%s%s", rank, host && *host ? " on " : "",
             host ? host : "", more);
    return name;
}
