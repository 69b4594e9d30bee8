/* One workload on the two sides of a comparison. */
#pragma once

#include "compare/grouping.h"
#include "compare/sides.h"
#include "result/result.h"

/* Some members of a workload, such as those on one side. */
struct pool {
    const struct member *members;
    size_t count;
};

struct pair {
    const char *name;
    struct pool base, new;
};

static inline struct pool pool_of_side(const struct workload *workload, const struct side *side)
{
    struct pool pool = {workload->members, 0};
    for (size_t i = 0; i < workload->count; i++) {
        const size_t index = workload->members[i].result_index;
        pool.members += index < side->first;
        pool.count += index >= side->first && index < side->first + side->count;
    }
    return pool;
}

/* The members from `first` on that belong to its result. */
static inline struct pool pool_of_result(struct pool all, size_t first)
{
    struct pool pool = {&all.members[first], 1};
    while (first + pool.count < all.count &&
           pool.members[pool.count].result_index == pool.members[0].result_index)
        pool.count++;
    return pool;
}

/* Walks a pool's runs: `for (struct run_walk walk = {.pool = pool}; run_walk_next(&walk);)`. */
struct run_walk {
    struct pool pool;
    size_t member, next;
    const json_t *run;
};

static inline bool run_walk_next(struct run_walk *walk)
{
    for (; walk->member < walk->pool.count; walk->member++, walk->next = 0) {
        const json_t *runs = json_object_get(walk->pool.members[walk->member].point, "runs");
        walk->run = json_array_get(runs, walk->next++);
        if (walk->run)
            return true;
    }
    return false;
}

static inline bool pool_has_ok_run(struct pool pool)
{
    for (struct run_walk walk = {.pool = pool}; run_walk_next(&walk);)
        if (result_outcome(walk.run) == OUTCOME_OK)
            return true;
    return false;
}
