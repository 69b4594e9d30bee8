/*
 * A worker's part in each stage.
 *
 * A write must be checked before it is written over. So where a job verifies its writes, the
 * warm-up and the measurement are cut into legs. A leg ends for all workers when the first has
 * made a whole pass, and the stage's clock stops while they read back what they wrote.
 */
#include "runner/worker_stages.h"

#include "base/arith.h"
#include "base/clock.h"
#include "runner/loop.h"
#include "runner/resident.h"
#include "runner/worker_files.h"

static void restart_load(struct worker *worker)
{
    const struct load_shape shape = worker->load.shape;
    load_start(&worker->load, &shape);
}

static void limit_to_stage(struct worker *worker)
{
    const struct worker_orders *orders = worker->orders;
    const bool measures = worker->stage == STAGE_MEASURE;
    worker->load.pass_limit = measures && orders->passes ? orders->passes : UINT64_MAX;
    worker->load.request_limit = measures && orders->ops ? orders->ops : UINT64_MAX;
}

/* Every pass repeats the first, so that many requests in a row go nowhere twice. */
static void limit_to_leg(struct worker *worker)
{
    struct load *load = &worker->load;
    if (worker->pass_requests)
        load->request_limit = MIN(load->request_limit, load->made + worker->pass_requests);
    else
        load->pass_limit = 1;
}

bool worker_prepare(struct worker *worker, enum stage stage, struct error *error)
{
    const struct worker_orders *orders = worker->orders;
    if (worker->stage != stage) {
        worker->stage = stage;
        worker->progress = STAGE_AHEAD;
        /* A run that only a time ends goes on where its warm-up stopped, not over cached data. */
        if (orders->passes || orders->ops || orders->load.scripted)
            restart_load(worker);
    }
    limit_to_stage(worker);
    if (orders_check_each_pass(orders))
        limit_to_leg(worker);
    if (!write_data_restart(&worker->data, &worker->load, worker->board->write_floor, error))
        return false;
    worker->leg = (struct leg){.load = worker->load,
                               .first_serial = worker->data.issued,
                               .floor = worker->board->write_floor};
    return true;
}

/* `stopped_ns` is where the stage's clock stood before this leg: a stage that ran out of time
 * during a check ends there. */
static void end_stage(const struct loop *loop, uint64_t stopped_ns)
{
    counter_set(&loop->window.counters->end_ns,
                MAX(MIN(loop->now_ns, loop->window.end_ns), stopped_ns));
}

bool worker_run(struct worker *worker, enum stage stage, struct error *error)
{
    const struct worker_orders *orders = worker->orders;
    struct loop *loop = worker->loop;
    worker->last_done_ns = 0;
    if (worker->progress == STAGE_DONE)
        return true;
    const bool resumes = worker->progress == STAGE_BEGUN;
    const struct window window =
        stage == STAGE_MEASURE
            ? window_open(worker, stage, orders->runtime_ns)
            : window_open(worker, stage, orders->keeps_queue ? 0 : worker->board->warmup_ns);
    if (resumes)
        loop->window = window;
    else
        loop_start(loop, worker, &window);
    loop->awaits_measurement = orders->keeps_queue;
    const bool ok = loop_run(loop, error);

    struct load *load = &worker->load;
    if (orders_check_each_pass(orders) && !worker->pass_requests &&
        load->made != load->request_limit && !load_has_next(load))
        worker->pass_requests = load->made;
    limit_to_stage(worker);
    const bool goes_on = ok && !board_stopping(worker->board) &&
                         loop->now_ns < loop->window.end_ns && load_has_next(load);
    worker->progress = goes_on ? STAGE_BEGUN : STAGE_DONE;
    worker->last_done_ns = loop->done_ns;
    if (goes_on)
        worker->board->check_due = true;
    else
        end_stage(loop, resumes ? worker->board->stopped_ns : 0);
    return ok;
}

bool worker_sync(struct worker *worker, enum stage stage, struct error *error)
{
    const struct worker_orders *orders = worker->orders;
    const bool is_due = stage == STAGE_SYNC || orders_check_each_pass(orders);
    return !is_due || orders->load.read_percent == 100 || !orders->end_fsync ||
           worker_each_file(worker, worker_fsync, error);
}

/* Makes the leg's requests again, as reads, and from the storage if it can. */
static bool read_back(struct worker *worker, struct error *error)
{
    if (!worker_each_file(worker, worker_drop_cache, error))
        return false;
    const struct load resumed = worker->load;
    if (orders_check_each_pass(worker->orders)) {
        worker->load = worker->leg.load;
    } else { /* gdsio's data is the same in every pass */
        restart_load(worker);
        worker->load.pass_limit = 1;
    }
    worker->load.request_limit = resumed.made;
    worker->leg.next_serial = worker->leg.first_serial;
    const struct window window = window_open(worker, STAGE_READBACK, 0);
    struct loop loop;
    loop_start(&loop, worker, &window);
    const bool ok = loop_run(&loop, error);
    end_stage(&loop, 0);
    worker->last_done_ns = loop.done_ns;
    worker->load = resumed;
    return ok;
}

bool worker_check(struct worker *worker, enum stage stage, struct error *error)
{
    const struct worker_orders *orders = worker->orders;
    worker->last_done_ns = 0;
    if (stage != STAGE_READBACK)
        return !orders_check_each_pass(orders) || read_back(worker, error);
    if (orders->checks_resident)
        return worker_check_resident(worker, error);
    return orders->load.read_percent == 100 || !orders->verify || read_back(worker, error);
}
