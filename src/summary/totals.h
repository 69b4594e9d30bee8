/* Sums of workers' counters, which may still be moving. */
#pragma once

#include "runner/run_shm.h"

/* Workers [first, first + count), and of those, the ones on a GPU. */
struct worker_set {
    uint32_t first, count;
    const struct gpu_info *gpu; /* NULL for all */
};

struct totals {
    uint64_t ops, bytes;
    struct histogram latency, service;
};

struct worker_set all_workers(const struct run_shm *shm);
bool worker_set_has(const struct worker_set *set, const struct run_shm *shm, uint32_t worker);
const struct op_counters *op_counters(const struct run_shm *shm, uint32_t worker, enum stage stage,
                                      enum operation op);

/* To be freed. */
struct totals *totals_take(const struct run_shm *shm, struct worker_set set, enum stage stage,
                           enum operation op);

struct amount {
    uint64_t ops, bytes;
};
/* Both directions together, without the cost of the histograms. */
struct amount totals_amount(const struct run_shm *shm, struct worker_set set, enum stage stage);

/* The GPUs that the point uses, by index. Returns how many. */
size_t point_gpus(const struct point *point, const struct gpu_info *gpus[GPU_LIMIT]);
