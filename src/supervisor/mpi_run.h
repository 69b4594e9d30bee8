/* One run on every rank: they pass each stage together, and one that fails ends it for all. */
#pragma once

#include "supervisor/supervisor.h"

/* In place of supervise_run. Rank 0 gets the merged run, and the others get its totals. */
json_t *mpi_run(const struct point *point, const struct run_setting *setting);

/* A run without what grows with the number of ranks, which only rank 0 needs. */
json_t *mpi_run_totals(const json_t *run);
