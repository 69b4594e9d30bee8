#include "runner/runner.h"

#include "base/clock.h"
#include "gpu/gpu.h"
#include "runner/observe.h"
#include "runner/runner_stages.h"
#include "runner/worker_setup.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static bool pin(const struct runner *runner, int32_t cpu, struct error *error)
{
    if (cpu == UNPLACED)
        return true;
    hwloc_bitmap_t set = hwloc_bitmap_alloc();
    hwloc_bitmap_only(set, (unsigned)cpu);
    const bool ok =
        hwloc_set_cpubind(runner->topology, set, HWLOC_CPUBIND_THREAD) == 0 ||
        fail(error, STATUS_FAILED, "cannot pin a worker to CPU %d: %s", cpu, strerror(errno));
    hwloc_bitmap_free(set);
    return ok;
}

static void *work(void *argument)
{
    struct thread *thread = argument;
    struct worker *worker = &thread->worker;
    struct runner *runner = thread->runner;
    struct board *board = runner->board;
    struct error error;
    prctl(PR_SET_NAME, "gpuio-worker");
    prctl(PR_SET_TIMERSLACK, 1L);
    observe_open(worker, board->trace.path[0] ? &runner->sink : NULL);
    /* Pinned last: a thread that a library starts would inherit the one CPU. The memory is placed
     * by policy, which needs no pinning. */
    if (!worker_open(worker, &error) || !pin(runner, worker->orders->cpu, &error))
        board_fail(board, (int32_t)worker->index, &error);
    counter_add(&worker->counters->beats, 1);
    runner_serve_tasks(runner, worker);
    if (!board->failures)
        worker_close(worker);
    return NULL;
}

static void name_descriptor(const char *variable, int fd)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    setenv(variable, path, 1);
}

static bool start_cufile(struct board *board, struct error *error)
{
    name_descriptor("CUFILE_ENV_PATH_JSON", board->cufile_config_fd);
    name_descriptor("CUFILE_LOGFILE_PATH", board->cufile_log_fd);
    if (board->observe_path)
        nvidia_fs_count_into(&board->nvfs);
    if (!gds_start(board->observe_path, error))
        return false;
    board->cufile_log_start = lseek(board->cufile_log_fd, 0, SEEK_END);
    char *settings = gds_settings();
    snprintf(board->cufile_settings, sizeof board->cufile_settings, "%s", settings);
    free(settings);
    board->paths_known = true;
    runner_publish_paths(board);
    return true;
}

/* Here, on a thread that is not pinned, since the libraries start threads of their own. */
static bool start_gpus(struct board *board, struct error *error)
{
    if (board->visible_gpus[0])
        setenv("CUDA_VISIBLE_DEVICES", board->visible_gpus, 1);
    setenv("CUDA_CACHE_DISABLE", "1", 0); /* or the driver leaves compiled kernels in ~/.nv */
    bool started = false;
    for (uint32_t i = 0; i < board->worker_count; i++) {
        const struct worker_orders *orders = board_orders(board, i);
        if (orders->uses_gpu && !((started || gpu_start(error)) && gpu_bind(orders->gpu, error)))
            return false;
        started |= orders->uses_gpu;
        counter_add(&board_counters(board, i)->beats, 1);
    }
    return true;
}

/* Only what pinning needs, and this machine whatever HWLOC_XMLFILE says. */
static bool load_topology(struct runner *runner, struct error *error)
{
    hwloc_topology_init(&runner->topology);
    hwloc_topology_set_all_types_filter(runner->topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_flags(runner->topology, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM);
    hwloc_topology_set_components(runner->topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST,
                                  "x86");
    return hwloc_topology_load(runner->topology) == 0 ||
           fail(error, STATUS_FAILED, "hwloc cannot read this machine: %s", strerror(errno));
}

static bool start_threads(struct runner *runner, struct thread *threads, struct error *error)
{
    struct board *board = runner->board;
    runner->threads = threads;
    runner_make_gates(runner);
    for (uint32_t i = 0; i < board->worker_count; i++) {
        threads[i] = (struct thread){.runner = runner,
                                     .worker = {.board = board,
                                                .index = i,
                                                .orders = board_orders(board, i),
                                                .counters = board_counters(board, i)}};
        const int code = pthread_create(&threads[i].id, NULL, work, &threads[i]);
        if (code != 0)
            return fail(error, STATUS_FAILED,
                        "cannot start thread %u: %s; lower --threads, or raise `ulimit -u`", i + 1,
                        strerror(code));
    }
    return true;
}

/* After a failure here, threads that wait on the runner end with the process. */
static bool run(struct runner *runner, struct thread *threads, struct error *error)
{
    struct board *board = runner->board;
    if (!load_topology(runner, error) || !start_gpus(board, error))
        return false;
    if (board->trace.path[0] && !trace_sink_open(&runner->sink, &board->trace))
        return fail(error, STATUS_FAILED, "cannot add to the trace %s: %s", board->trace.path,
                    strerror(errno));
    const uint64_t start_ns = clock_ns();
    if ((board->uses_cufile && !start_cufile(board, error)) ||
        !start_threads(runner, threads, error))
        return false;
    runner_do_stages(runner, start_ns);
    for (uint32_t i = 0; i < board->worker_count; i++)
        pthread_join(threads[i].id, NULL);
    if (board->uses_cufile && !board->failures)
        gds_stop();
    return true;
}

static struct board *attach(const char *descriptor)
{
    const int fd = (int)strtol(descriptor, NULL, 10);
    struct stat info;
    void *board = fstat(fd, &info) == 0 && (size_t)info.st_size >= sizeof(struct board)
                      ? mmap(NULL, (size_t)info.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                      : MAP_FAILED;
    return board == MAP_FAILED ? NULL : board;
}

enum status runner_main(int argc, char **argv)
{
    static struct runner runner;
    static struct thread threads[WORKER_LIMIT];
    runner.board = argc == 3 ? attach(argv[1]) : NULL;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!runner.board || getppid() != runner.board->supervisor_pid)
        return STATUS_USAGE;
    runner.socket = (int)strtol(argv[2], NULL, 10);
    prctl(PR_SET_NAME, RUNNER_NAME);
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);

    struct error error;
    if (runner.board->inventory_only) {
        gpu_inventory_take(&runner.board->inventory);
        runner_announce(&runner, NEWS_STAGE_ENDED);
    } else if (!run(&runner, threads, &error)) {
        board_fail(runner.board, UNPLACED, &error);
    }
    return STATUS_OK;
}
