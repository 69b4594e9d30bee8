#include "mpi/host_map.h"

#include "base/alloc.h"
#include "base/arith.h"

#include <stdlib.h>

static void group_by_host(struct roster *roster)
{
    json_t *numbers = json_object();
    for (uint32_t rank = 0; rank < roster->ranks; rank++) {
        const char *name = roster_host(roster, rank);
        if (!json_object_get(numbers, name))
            json_object_set_new(numbers, name, json_count(roster->hosts++));
        roster->host_of[rank] = (uint32_t)json_integer_value(json_object_get(numbers, name));
        roster->starts[roster->host_of[rank]]++;
    }
    json_decref(numbers);
    for (uint32_t host = 1; host <= roster->hosts; host++)
        roster->starts[host] += roster->starts[host - 1];
    for (uint32_t rank = roster->ranks; rank-- > 0;)
        roster->by_host[--roster->starts[roster->host_of[rank]]] = rank;
}

/* A step as long as the fullest host leaves every host, unless one has over half of the ranks. */
static void shift(struct roster *roster)
{
    uint32_t step = 1;
    for (uint32_t host = 0; roster->hosts > 1 && host < roster->hosts; host++)
        step = MAX(step, roster->starts[host + 1] - roster->starts[host]);
    for (uint32_t at = 0; at < roster->ranks; at++) {
        const uint32_t rank = roster->by_host[at];
        roster->shifted[rank] = roster->by_host[(at + step) % roster->ranks];
        roster->unshifted += roster->host_of[rank] == roster->host_of[roster->shifted[rank]];
    }
}

struct roster roster_new(const json_t *names)
{
    const uint32_t ranks = (uint32_t)json_array_size(names);
    struct roster roster = {.ranks = ranks,
                            .names = names,
                            .host_of = xcalloc(ranks, sizeof(uint32_t)),
                            .by_host = xcalloc(ranks, sizeof(uint32_t)),
                            .starts = xcalloc(ranks + 1, sizeof(uint32_t)),
                            .shifted = xcalloc(ranks, sizeof(uint32_t))};
    group_by_host(&roster);
    shift(&roster);
    return roster;
}

void roster_free(struct roster *roster)
{
    free(roster->host_of);
    free(roster->by_host);
    free(roster->starts);
    free(roster->shifted);
}
