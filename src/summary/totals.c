#include "summary/totals.h"

struct worker_set all_workers(const struct run_shm *shm)
{
    return (struct worker_set){0, shm->worker_count, NULL};
}

bool worker_set_has(const struct worker_set *set, const struct run_shm *shm, uint32_t worker)
{
    const struct worker_config *config = shm_worker_config(shm, worker);
    return !set->gpu || (config->uses_gpu && pci_compare(config->gpu, set->gpu->pci) == 0);
}

const struct stage_counters *stage_counters(const struct run_shm *shm, uint32_t worker,
                                            enum stage stage)
{
    return counters_of_stage(shm_counters(shm, worker), stage);
}

static void add_counters(struct totals *totals, const struct dir_counters *counters)
{
    totals->ops += counter_get(&counters->ops);
    totals->bytes += counter_get(&counters->bytes);
    histogram_merge(&totals->latency, &counters->latency);
    histogram_merge(&totals->service, &counters->service);
}

struct totals *totals_take(const struct run_shm *shm, struct worker_set set, enum stage stage,
                           enum io_dir dir)
{
    struct totals *totals = xcalloc(1, sizeof *totals);
    for (uint32_t i = set.first; i < set.first + set.count; i++)
        if (worker_set_has(&set, shm, i))
            add_counters(totals, &stage_counters(shm, i, stage)->dirs[dir]);
    return totals;
}

struct totals *totals_take_event(const struct run_shm *shm, struct worker_set set, enum event event)
{
    struct totals *totals = xcalloc(1, sizeof *totals);
    for (uint32_t i = set.first; i < set.first + set.count; i++)
        if (worker_set_has(&set, shm, i))
            add_counters(totals, &shm_counters(shm, i)->events[event]);
    return totals;
}

struct amount totals_amount(const struct run_shm *shm, struct worker_set set, enum stage stage)
{
    struct amount amount = {0};
    for (uint32_t i = set.first; i < set.first + set.count; i++) {
        for (int dir = 0; dir < IO_DIRS && worker_set_has(&set, shm, i); dir++) {
            amount.ops += counter_get(&stage_counters(shm, i, stage)->dirs[dir].ops);
            amount.bytes += counter_get(&stage_counters(shm, i, stage)->dirs[dir].bytes);
        }
    }
    return amount;
}

size_t point_gpus(const struct point *point, const struct gpu_info *gpus[GPU_LIMIT])
{
    const struct gpu_info *by_index[GPU_LIMIT] = {0};
    for (const struct job *job = point->jobs; job < point->jobs + point->job_count; job++)
        for (size_t i = 0; job->uses_gpu && i < job->options.threads; i++)
            by_index[job->workers[i].gpu->index % GPU_LIMIT] = job->workers[i].gpu;
    size_t count = 0;
    for (size_t i = 0; i < GPU_LIMIT; i++)
        if (by_index[i])
            gpus[count++] = by_index[i];
    return count;
}
