#include "supervisor/supervisor.h"

#include "base/arith.h"
#include "base/clock.h"
#include "base/interrupt.h"
#include "base/terminal.h"
#include "base/text.h"
#include "doctor/doctor.h"
#include "iostat/source.h"
#include "metrics/derive.h"
#include "preflight/cufile_setup.h"
#include "result/result.h"
#include "summary/cufile_log.h"
#include "summary/durable.h"
#include "summary/route.h"
#include "summary/series.h"
#include "summary/summary.h"
#include "summary/warnings.h"
#include "supervisor/child.h"
#include "supervisor/progress.h"
#include "supervisor/watchdog.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define TICK_NS (50 * NS_PER_MS)
/* How long a runner that was told to stop, or that has finished, may take to go. */
#define STOP_GRACE_NS (2 * NS_PER_SECOND)
#define EXIT_GRACE_NS (5 * NS_PER_SECOND)
/* --require p2p waits this long for counters to move before it takes `unknown` as the answer. */
#define UNKNOWN_PATIENCE_NS (600 * NS_PER_MS)

struct watch {
    const struct point *point;
    const struct options *options;
    const struct watch_setting *setting;
    struct shared_board shared;
    struct board *board;
    struct child child;
    json_t *cufile_config;

    enum stage stage; /* that the runner is in */
    bool paused;      /* in that stage, for a check of the writes */
    uint64_t first_io_ns, cut_ns;
    uint64_t tick_ns, stopping_ns;
    struct watchdog watchdog;
    bool hung, wrong_route;

    struct series series;
    struct progress progress;
    struct route_reading route_at_start, route_before, route_after;
    struct source_load *loads;
    struct source_meter *meter;
    uint64_t *checked_bytes; /* that each job read back between the meter's readings */
};

static struct route_run describe_route(const struct watch *watch)
{
    return route_describe(watch->point, watch->board, watch->setting->inventory,
                          watch->cufile_config);
}

/* Over the warm-up too, so that the answer comes in the first second however long that is. */
static json_t *route_so_far(const struct watch *watch, const struct route_reading *now)
{
    const struct route_run run = describe_route(watch);
    return route_judge(&run, &watch->route_at_start, now);
}

static void enforce_route(struct watch *watch, uint64_t now_ns)
{
    const struct route_run run = describe_route(watch);
    const struct route_reading now = route_read(watch->board);
    json_t *path = route_so_far(watch, &now);
    const char *route = json_text_at(path, "route");
    const bool too_early =
        strcmp(route, "unknown") == 0 &&
        (now.load_bytes[IO_READ] + now.load_bytes[IO_WRITE] == 0 || route_awaits_report(&run) ||
         now_ns - watch->first_io_ns < UNKNOWN_PATIENCE_NS);
    if (strcmp(route, "p2p") != 0 && !too_early) {
        watch->wrong_route = true;
        watch->board->stop = true;
    }
    json_decref(path);
}

static uint64_t patience_ns(const struct watch *watch)
{
    const bool starts_gpu = watch->stage == STAGE_SETUP && watch->series.gpu_count > 0;
    return MAX(watch->options->timeout_ns, starts_gpu                    ? GPU_SETUP_PATIENCE_NS
                                           : watch->stage == STAGE_SETUP ? STOP_GRACE_NS
                                                                         : 0);
}

static void show_progress(struct watch *watch)
{
    const struct route_reading now = route_read(watch->board);
    json_t *path = watch->stage > STAGE_SETUP ? route_so_far(watch, &now) : NULL;
    progress_show_frame(&watch->progress, watch->stage, path,
                        watch->stage == STAGE_MEASURE ? watch->series.sample : NULL);
    json_decref(path);
}

/* Sets the time of the next tick, or returns false to give up on the runner. */
static bool tick(struct watch *watch, uint64_t *due_ns)
{
    /* Time is summed tick by tick, so that a suspended gpuio does not wake up to a hang. */
    const uint64_t now_ns = clock_ns(), step_ns = MIN(now_ns - watch->tick_ns, 4 * TICK_NS);
    watch->tick_ns = now_ns;
    const struct watch_peers *peers = watch->setting->peers;
    if (interrupt_signal() || (peers && !peers->tick(peers->context, watch->stage, watch->board)))
        watch->board->stop = true;
    if (board_stopping(watch->board))
        watch->stopping_ns += step_ns;
    else if (watch->options->require == REQUIRE_P2P &&
             (watch->stage == STAGE_WARMUP || watch->stage == STAGE_MEASURE))
        enforce_route(watch, now_ns);
    watch->hung = watchdog_quiet_ns(&watch->watchdog, watch->paused ? STAGE_SYNC : watch->stage,
                                    watch->meter, step_ns) >= patience_ns(watch);
    if (watch->hung || watch->stopping_ns >= STOP_GRACE_NS || interrupt_is_urgent())
        return false;

    const uint64_t start_ns = counter_get(&watch->board->start_ns[STAGE_MEASURE]);
    const uint64_t sampled_ns = clock_ns(),
                   measured_ns = board_stage_time_ns(watch->board, STAGE_MEASURE, sampled_ns);
    const uint64_t until_due_ns =
        watch->stage == STAGE_MEASURE && !watch->paused
            ? series_advance(&watch->series, start_ns ? measured_ns - start_ns : 0)
            : watch->options->interval_ns;
    if (progress_is_due(&watch->progress, watch->stage))
        show_progress(watch);
    *due_ns = sampled_ns + MIN(until_due_ns, TICK_NS);
    return true;
}

/* Called at both ends of the window, which leaves the difference. */
static void count_checked_bytes(struct watch *watch)
{
    struct worker_set set = {0};
    for (size_t i = 0; i < watch->point->job_count; i++) {
        set.first += set.count;
        set.count = (uint32_t)watch->point->jobs[i].options.threads;
        watch->checked_bytes[i] =
            totals_amount(watch->board, set, STAGE_READBACK).bytes - watch->checked_bytes[i];
    }
}

static void start_meter(struct watch *watch)
{
    if (watch->meter)
        source_meter_free(watch->meter);
    watch->meter = source_meter_start(watch->loads, watch->point->job_count);
    source_meter_follow(watch->meter, watch->child.pid);
}

static void close_window(struct watch *watch)
{
    count_checked_bytes(watch);
    source_meter_stop(watch->meter);
    watch->route_after = route_read(watch->board);
    series_close_window(&watch->series, summary_window_ns(watch->board, all_workers(watch->board),
                                                          STAGE_MEASURE, clock_ns()));
}

/* The runner waits meanwhile. Only at the end of a warm-up may requests be in flight, and else
 * these readings are exact. */
static void end_stage(struct watch *watch)
{
    const struct watch_peers *peers = watch->setting->peers;
    if (watch->stage == STAGE_MEASURE)
        close_window(watch);
    if (peers && !peers->stage_ended(peers->context, watch->stage, watch->board))
        watch->board->stop = true;
    if (watch->stage == STAGE_SETUP) {
        watch->route_at_start = route_read(watch->board);
        watch->first_io_ns = clock_ns();
    } else if (watch->stage == STAGE_WARMUP) {
        watch->route_before = route_read(watch->board);
        count_checked_bytes(watch);
        start_meter(watch);
        series_open_window(&watch->series, watch->meter, watch->child.pid);
    }
    progress_begin_stage(&watch->progress, ++watch->stage);
    child_continue(&watch->child);
}

static void pass_pause(struct watch *watch, bool begins)
{
    const struct watch_peers *peers = watch->setting->peers;
    if (peers && !peers->paused(peers->context, watch->board))
        watch->board->stop = true;
    if (!watch->meter) /* by it the watchdog tells a long fsync of the warm-up from a hang */
        start_meter(watch);
    watch->paused = begins;
    child_continue(&watch->child);
}

static void supervise(struct watch *watch)
{
    enum child_event event = CHILD_SILENT;
    watch->tick_ns = clock_ns();
    uint64_t due_ns = watch->tick_ns + TICK_NS;
    for (bool goes_on = true; goes_on && event != CHILD_GONE && watch->stage < STAGE_OVER;) {
        const uint64_t before_ns = clock_ns();
        event = child_wait(&watch->child, ns_until(due_ns));
        if (watch->stage == STAGE_MEASURE)
            watch->series.trail.longest_wait_seconds =
                fmax(watch->series.trail.longest_wait_seconds, to_seconds(clock_ns() - before_ns));
        if (event == CHILD_PAUSED || event == CHILD_RESUMES)
            pass_pause(watch, event == CHILD_PAUSED);
        if (event == CHILD_STAGE_ENDED) {
            end_stage(watch);
            due_ns = clock_ns() + MIN(TICK_NS, watch->options->interval_ns);
        } else if (event == CHILD_SILENT || (event != CHILD_GONE && !ns_until(due_ns))) {
            goes_on = tick(watch, &due_ns);
        }
    }
    watch->cut_ns = clock_ns();
    if (watch->stage == STAGE_MEASURE)
        close_window(watch);
    /* Once it has finished, how it exits does not matter: libcufile can crash or hang there. */
    child_end(&watch->child, watch->stage == STAGE_OVER || event == CHILD_GONE ? EXIT_GRACE_NS : 0);
    progress_clear();
}

static const struct job *job_of_worker(const struct point *point, int32_t worker)
{
    const struct job *job = point->jobs;
    for (; worker >= (int32_t)job->options.threads; job++)
        worker -= (int32_t)job->options.threads;
    return job;
}

static enum outcome find_outcome(const struct watch *watch, struct error *error)
{
    const struct board *board = watch->board;
    const int status = watch->child.wait_status;
    const bool told_to_stop = watch->wrong_route || (interrupt_signal() && board_stopping(board));
    if (board->error_written) {
        *error = board->error;
    } else if (told_to_stop) {
        error_set(error, STATUS_OK, "stopped by %s",
                  watch->wrong_route ? "--require p2p" : strsignal(interrupt_signal()));
        return OUTCOME_INTERRUPTED;
    } else if (watch->hung) {
        error_set(
            error, STATUS_FAILED,
            "hung: a worker completed nothing for %s in the %s; if the storage is that slow, raise "
            "--timeout",
            spell_duration(patience_ns(watch)).text, stage_names[watch->stage]);
    } else if (watch->stage < STAGE_OVER && watch->child.killed) {
        error_set(error, STATUS_FAILED, "gpuio killed the runner, which did not stop in the %s",
                  stage_names[watch->stage]);
    } else if (watch->stage < STAGE_OVER && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) {
        error_set(error, STATUS_FAILED,
                  "the runner was killed in the %s, and not by gpuio; look in dmesg for the OOM "
                  "killer",
                  stage_names[watch->stage]);
    } else if (watch->stage < STAGE_OVER && WIFSIGNALED(status)) {
        error_set(error, STATUS_FAILED, "the runner crashed in the %s: %s",
                  stage_names[watch->stage], strsignal(WTERMSIG(status)));
    } else if (watch->stage < STAGE_OVER) {
        error_set(error, STATUS_FAILED, "the runner exited with status %d in the %s",
                  WEXITSTATUS(status), stage_names[watch->stage]);
    } else if (board_stopping(board)) {
        error_set(error, STATUS_OK, "stopped for another rank");
        return OUTCOME_INTERRUPTED;
    } else {
        return OUTCOME_OK;
    }
    const struct job *job =
        job_of_worker(watch->point, board->error_written ? board->failed_worker : 0);
    if (strstr(error->text, "wrong data"))
        return OUTCOME_FAILED;
    /* cuFile has no part in an fsync, so what it has logged would only mislead. */
    if (board->uses_cufile && !starts_with(error->text, FSYNC_FAILURE))
        cufile_log_quote(board->cufile_log_fd, board->cufile_log_start, error);
    doctor_explain(job->storage, watch->setting->inventory, board->uses_cufile, error);
    return OUTCOME_FAILED;
}

static void add_source(json_t *run, const struct watch *watch)
{
    for (size_t i = 0; i < watch->point->job_count; i++) {
        const json_t *job = json_array_get(json_at(run, "jobs"), i);
        const bool read_later = json_is_true(json_at(job, "read/readback"));
        watch->loads[i].read_bytes =
            read_later ? 0
                       : (uint64_t)json_integer_value(json_at(job, "read/bytes")) +
                             watch->checked_bytes[i];
        watch->loads[i].write_bytes = (uint64_t)json_integer_value(json_at(job, "write/bytes"));
    }
    source_meter_report(watch->meter, watch->loads, run);
    durable_count(run, watch->point, source_meter_charged_bytes(watch->meter));
}

static void add_route(json_t *run, const struct watch *watch)
{
    const struct board *board = watch->board;
    const bool measured = json_is_number(json_at(run, "seconds")) && !watch->wrong_route;
    const struct route_reading last = measured ? watch->route_after : route_read(board);
    json_t *report =
        board->uses_cufile && !board->paths_known ? cufile_log_report(board->cufile_log_fd) : NULL;
    struct route_run described = describe_route(watch);
    described.report = report;
    json_object_update_new(
        json_at(run, "path"),
        route_judge(&described, measured ? &watch->route_before : &watch->route_at_start, &last));
    json_decref(report);
}

static void sum_up(json_t *run, struct watch *watch)
{
    struct error error;
    const enum outcome outcome = find_outcome(watch, &error);
    result_set_outcome(run, outcome);
    if (outcome != OUTCOME_OK)
        json_object_set_new(run, "error", json_text(error.text));
    summary_add_figures(run, watch->point, watch->board, watch->cut_ns);
    series_report(&watch->series, run);

    add_route(run, watch);
    if (watch->cufile_config)
        json_object_set_new(
            run, "cufile",
            cufile_setup_settings(watch->cufile_config, watch->board->cufile_settings));
    for (size_t i = 0; i < watch->point->warning_count; i++)
        result_warn(run, watch->point->warnings[i].code, "%s", watch->point->warnings[i].message);
    if (watch->meter && json_is_number(json_at(run, "seconds")))
        add_source(run, watch);
    derive_figures(run, json_at(run, "gpus"));
    guards_check(run, watch->point, watch->board, &watch->series.trail);
}

/* Both files are unnamed: the system's settings stay as they are, and no log is left anywhere. */
static bool make_cufile_files(struct watch *watch, struct error *error)
{
    struct board *board = watch->board;
    board->cufile_config_fd = memfd_create("cufile.json", 0);
    board->cufile_log_fd = memfd_create("cufile.log", 0);
    watch->cufile_config = cufile_setup_config(watch->point, watch->setting->inventory, error);
    if (cufile_setup_routes_dynamically(watch->cufile_config))
        board->visible_gpus[0] = '\0';
    return watch->cufile_config &&
           ((board->cufile_log_fd >= 0 &&
             json_dumpfd(watch->cufile_config, board->cufile_config_fd, JSON_INDENT(1)) == 0) ||
            fail(error, STATUS_FAILED, "cannot hand cuFile its settings: %s", strerror(errno)));
}

json_t *watch_failed_run(const struct error *error)
{
    json_t *run = result_new_run();
    result_set_outcome(run, interrupt_signal() ? OUTCOME_INTERRUPTED : OUTCOME_FAILED);
    json_object_set_new(run, "error", json_text(error->text));
    return run;
}

static struct source_load load_of(const struct job *job)
{
    const bool mapped = job_engine(job)->route == ROUTE_MAPPED;
    const struct storage_use use = {.writes = options_read_percent(&job->options) < 100,
                                    .files = job->files.items,
                                    .file_count = job->files.count};
    return (struct source_load){.storage = job_does_io(job) && !mapped ? job->storage : NULL,
                                .direct = job->options.direct == TOGGLE_ON,
                                .unaligned = job->script && job->script->unaligned_bytes &&
                                             job_engine(job)->route != ROUTE_CUFILE,
                                .mapped = mapped,
                                .use = use,
                                .unsynced = job->options.end_fsync != TOGGLE_ON};
}

json_t *watch_run(const struct point *point, const struct watch_setting *setting)
{
    struct watch watch = {.point = point, .options = point_options(point), .setting = setting};
    struct error error;
    if (!board_create(&watch.shared, point, setting->run_index, &error))
        return watch_failed_run(&error);
    watch.board = watch.shared.board;
    if (setting->outlets)
        outlets_begin_run(setting->outlets, setting->inventory, watch.options->interval_ns);
    series_init(&watch.series, point, watch.board, setting->outlets);
    progress_init(&watch.progress, point, watch.board, setting);
    watchdog_init(&watch.watchdog, watch.board);
    watch.loads = xcalloc(point->job_count, sizeof *watch.loads);
    watch.checked_bytes = xcalloc(point->job_count, sizeof *watch.checked_bytes);
    for (size_t i = 0; i < point->job_count; i++)
        watch.loads[i] = load_of(&point->jobs[i]);
    json_t *run = NULL;
    if ((!watch.board->uses_cufile || make_cufile_files(&watch, &error)) &&
        child_start(&watch.child, &watch.shared, &error)) {
        run = result_new_run();
        supervise(&watch);
        sum_up(run, &watch);
        progress_show_frame(&watch.progress, STAGE_OVER, json_at(run, "path"), NULL);
    }
    if (watch.board->uses_cufile) {
        close(watch.board->cufile_config_fd);
        close(watch.board->cufile_log_fd);
    }
    if (watch.meter)
        source_meter_free(watch.meter);
    json_decref(watch.cufile_config);
    free(watch.loads);
    free(watch.checked_bytes);
    watchdog_free(&watch.watchdog);
    progress_free(&watch.progress);
    series_free(&watch.series);
    board_destroy(&watch.shared);
    return run ? run : watch_failed_run(&error);
}
