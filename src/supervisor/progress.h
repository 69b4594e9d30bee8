/* The frames of one run, for the live view, `gpuio stats` and Prometheus. */
#pragma once

#include "live/row.h"
#include "summary/totals.h"
#include "supervisor/run_setting.h"

struct progress {
    const struct point *point;
    const struct run_shm *shm;
    const struct run_setting *setting;
    const struct gpu_info *gpus[GPU_LIMIT];
    size_t gpu_count;

    enum stage stage;           /* of the last frame */
    enum stage counted;         /* whose counters the rows follow */
    uint64_t frame_ns, rows_ns; /* the time of the last frame, and of the rows' last step */
    struct live_row *rows;      /* the total, the jobs, the GPUs */
    uint64_t paths_before[PATH_COUNTS];
};

extern const char *const stage_names[];

void progress_init(struct progress *progress, const struct point *point, const struct run_shm *shm,
                   const struct run_setting *setting);
/* While the runner waits before that stage. */
void progress_begin_stage(struct progress *progress, enum stage stage);
bool progress_is_due(const struct progress *progress, enum stage stage);
/* `path` is the run's so far, and `sample` the latest of its telemetry; either may be NULL. Under
 * STAGE_OVER nothing is drawn. */
void progress_show_frame(struct progress *progress, enum stage stage, json_t *path, json_t *sample);
void progress_free(struct progress *progress);
