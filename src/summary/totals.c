#include "summary/totals.h"

struct worker_set all_workers(const struct board *board)
{
    return (struct worker_set){0, board->worker_count, NULL};
}

bool worker_set_has(const struct worker_set *set, const struct board *board, uint32_t worker)
{
    const struct worker_orders *orders = board_orders(board, worker);
    return !set->gpu || (orders->uses_gpu && pci_compare(orders->gpu, set->gpu->pci) == 0);
}

const struct stage_counters *stage_counters(const struct board *board, uint32_t worker,
                                            enum stage stage)
{
    return counters_of_stage(board_counters(board, worker), stage);
}

static void add_counters(struct totals *totals, const struct dir_counters *counters)
{
    totals->ops += counter_get(&counters->ops);
    totals->bytes += counter_get(&counters->bytes);
    histogram_merge(&totals->latency, &counters->latency);
    histogram_merge(&totals->service, &counters->service);
}

struct totals *totals_take(const struct board *board, struct worker_set set, enum stage stage,
                           enum io_dir dir)
{
    struct totals *totals = xcalloc(1, sizeof *totals);
    for (uint32_t i = set.first; i < set.first + set.count; i++)
        if (worker_set_has(&set, board, i))
            add_counters(totals, &stage_counters(board, i, stage)->dirs[dir]);
    return totals;
}

struct totals *totals_take_event(const struct board *board, struct worker_set set, enum event event)
{
    struct totals *totals = xcalloc(1, sizeof *totals);
    for (uint32_t i = set.first; i < set.first + set.count; i++)
        if (worker_set_has(&set, board, i))
            add_counters(totals, &board_counters(board, i)->events[event]);
    return totals;
}

struct amount totals_amount(const struct board *board, struct worker_set set, enum stage stage)
{
    struct amount amount = {0};
    for (uint32_t i = set.first; i < set.first + set.count; i++) {
        for (int dir = 0; dir < IO_DIRS && worker_set_has(&set, board, i); dir++) {
            amount.ops += counter_get(&stage_counters(board, i, stage)->dirs[dir].ops);
            amount.bytes += counter_get(&stage_counters(board, i, stage)->dirs[dir].bytes);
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
