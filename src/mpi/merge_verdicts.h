/* What the ranks' runs say in words, as one: the outcome, the path and the warnings. */
#pragma once

#include "mpi/host_map.h"

/* `parts` are those of mpi/merge.h, by rank. `out` has its figures and `hosts` already. */
void verdicts_merge(json_t *out, json_t *const *parts, const struct host_map *host_map);
