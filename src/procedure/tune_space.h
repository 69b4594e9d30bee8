/* What --tune may try. A search is the points of a plan that differ only in engine, threads and
 * depth. */
#pragma once

#include "plan/plan.h"

/* One engine's points. Both ladders ascend, and a cell that no machine could run is NULL. */
struct search_grid {
    const char *engine; /* NULL if it is not searched */
    size_t thread_rungs, depth_rungs;
    const struct point **cells;
};

struct search {
    const struct point *sample; /* its first point; skipped if there is no grid */
    struct search_grid *grids;
    size_t grid_count;
    bool of_rate; /* every job has a rate: the search is one point, with that rate scaled */
};

struct searches {
    struct search *items;
    size_t count;
    const char *threads, *depths; /* as in "threads 1 to 128"; NULL if not searched */
};

/* Builds the plan anew, with ladders for what the recipe leaves open and a run time for each step.
 * `plan` is that of the recipe as it was. Refuses what cannot be tuned. */
bool search_widen(struct plan *plan, struct recipe *recipe, struct error *error);

/* Sorts the points of such a plan into searches, which live in its arena. Where there are engines
 * that end on a GPU and others that end on the host, each search takes only one kind. */
struct searches search_list(struct plan *plan, bool has_gpu);

static inline const struct point **search_cell(const struct search_grid *grid, size_t threads,
                                               size_t depth)
{
    return &grid->cells[threads * grid->depth_rungs + depth];
}
