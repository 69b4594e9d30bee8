#include "runner/window.h"

#include "base/arith.h"
#include "base/clock.h"

struct window window_open(struct worker *worker, enum stage stage, uint64_t length_ns)
{
    struct board *board = worker->board;
    uint64_t start_ns = 0;
    const uint64_t now_ns = clock_ns();
    if (atomic_compare_exchange_strong(&board->start_ns[stage], &start_ns, now_ns))
        start_ns = now_ns;
    const uint64_t paused_ns = board_resume_clock(board, stage, now_ns);
    struct worker_counters *lead = board_counters(board, worker->orders->trainer);
    return (struct window){.counters = counters_of_stage(worker->counters, stage),
                           .events = stage == STAGE_MEASURE ? worker->counters->events : NULL,
                           .trainer = &counters_of_stage(lead, stage)->trainer,
                           .start_ns = start_ns,
                           .end_ns = length_ns ? start_ns + length_ns - MIN(paused_ns, length_ns)
                                               : UINT64_MAX,
                           .paused_ns = paused_ns,
                           .paced = stage != STAGE_READBACK && orders_open_loop(worker->orders),
                           .reads_only = stage == STAGE_READBACK};
}
