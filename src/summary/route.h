/* The path that a run's bytes took, from what its own process counted. */
#pragma once

#include "runner/run_shm.h"

/* The counters at one moment. */
struct route_reading {
    uint64_t paths[PATH_COUNTS];   /* libcufile's */
    uint64_t load_bytes[DATA_OPS]; /* that the cuFile jobs have completed, in the warm-up too */
    uint64_t checked_bytes;        /* that they have read back */
    uint64_t nvfs_bytes[DATA_OPS]; /* that the runner has handed to nvidia-fs */
};

struct route_reading route_read(const struct run_shm *shm);

struct route_run {
    const struct point *point;
    const struct run_shm *shm;
    bool may_use_p2pdma;
    const json_t *report; /* that an older libcufile logged as it closed, or NULL */
};

/* `config` is the point's cufile.json, or NULL. The report is left NULL. */
struct route_run route_describe(const struct point *point, const struct run_shm *shm,
                                const struct gpu_inventory *inventory, const json_t *config);

/* Whether a path that is unknown while the run lasts may still be told by the closing report. */
bool route_awaits_report(const struct route_run *run);

/* The run's `path` between two readings: `route`, `reason` and `shares`. */
json_t *route_judge(const struct route_run *run, const struct route_reading *before,
                    const struct route_reading *after);
