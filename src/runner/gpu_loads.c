#include "runner/gpu_loads.h"

#include "base/clock.h"
#include "base/thread.h"
#include "gpu/gpu.h"

#include <math.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>

/* The warm-up goes in rounds, until two in a row agree on the rate. */
#define ROUND_NS (100 * NS_PER_MS)
enum { LEAST_ROUNDS = 5, MOST_ROUNDS = 30 };
static const double SETTLED_SHARE = 0.01;
#define ALONE_NS (500 * NS_PER_MS)
/* A launch is sized to take this long, give or take a quarter. */
#define LAUNCH_NS (800 * NS_PER_US)
enum { BLOCK_LIMIT = 1 << 24 };

struct load_thread {
    struct gpu_loads *loads;
    struct load_report *report;
    pthread_t id;
    struct gpu_load *kernel;
    uint32_t blocks; /* of the next launch */
    struct launch {
        uint32_t blocks;
        uint64_t window; /* as it was when the launch was queued */
        bool came_late;  /* the GPU had finished all the launches before it */
    } queue[GPU_LOAD_QUEUE];
    uint64_t launched, awaited;
    counter_t user_ns, system_ns;
};

struct gpu_loads {
    struct run_shm *shm;
    sem_t timed_alone;
    _Atomic uint64_t window; /* rises at each opening and closing, so it is odd while one is open */
    atomic_bool quit;
    uint32_t count;
    struct load_thread threads[GPU_LIMIT];
};

/* Of one or more launches. */
struct timing {
    uint64_t launches, blocks, elapsed_ns;
};

static uint64_t timeval_ns(struct timeval time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_usec * NS_PER_US;
}

static struct cpu_time cpu_time_of(int who)
{
    struct rusage usage;
    getrusage(who, &usage);
    return (struct cpu_time){timeval_ns(usage.ru_utime), timeval_ns(usage.ru_stime)};
}

static bool goes_on(const struct load_thread *thread)
{
    return !thread->loads->quit && !shm_stopping(thread->loads->shm);
}

/* Fills the queue, and adds the oldest launch to `timing` once it has ended. */
static bool advance(struct load_thread *thread, struct timing *timing, struct error *error)
{
    for (; thread->launched - thread->awaited < GPU_LOAD_QUEUE; thread->launched++) {
        thread->queue[thread->launched % GPU_LOAD_QUEUE] = (struct launch){
            thread->blocks, thread->loads->window, gpu_load_is_drained(thread->kernel)};
        if (!gpu_load_launch(thread->kernel, thread->blocks, error))
            return false;
    }
    uint64_t elapsed_ns = 0;
    if (!gpu_load_await(thread->kernel, &elapsed_ns, error))
        return false;
    timing->launches++;
    timing->blocks += thread->queue[thread->awaited++ % GPU_LOAD_QUEUE].blocks;
    timing->elapsed_ns += elapsed_ns;
    return true;
}

static bool time_for(struct load_thread *thread, uint64_t length_ns, struct timing *timing,
                     struct error *error)
{
    *timing = (struct timing){0};
    const uint64_t end_ns = clock_ns() + length_ns;
    do {
        if (!advance(thread, timing, error))
            return false;
    } while (ns_until(end_ns) && goes_on(thread));
    return true;
}

/* Sizes the launches, and lets the clocks settle. */
static bool warm_up(struct load_thread *thread, struct error *error)
{
    const uint32_t wave_blocks = thread->blocks = gpu_load_wave_blocks();
    double earlier_rate = 0;
    for (uint32_t round = 1; round <= MOST_ROUNDS && goes_on(thread); round++) {
        struct timing timing;
        if (!time_for(thread, ROUND_NS, &timing, error))
            return false;
        const double rate = (double)timing.blocks / (double)MAX(timing.elapsed_ns, 1);
        const double fitting = fmin(fmax(rate * (double)LAUNCH_NS, wave_blocks), BLOCK_LIMIT);
        if (fabs(thread->blocks / fitting - 1) > 0.25)
            thread->blocks = (uint32_t)fitting;
        else if (round >= LEAST_ROUNDS && fabs(rate - earlier_rate) <= rate * SETTLED_SHARE)
            break;
        earlier_rate = rate;
    }
    return true;
}

static void count(struct load_counters *counters, struct timing timing)
{
    counter_add(&counters->launches, timing.launches);
    counter_add(&counters->blocks, timing.blocks);
    counter_add(&counters->elapsed_ns, timing.elapsed_ns);
}

static bool time_alone(struct load_thread *thread, struct error *error)
{
    const struct load_report *report = thread->report;
    struct timing timing;
    if (!gpu_bind(report->gpu, error))
        return false;
    thread->kernel = gpu_load_open(thread->loads->shm->gpu_load, report->buffer_bytes, error);
    if (!thread->kernel || !warm_up(thread, error) || !time_for(thread, ALONE_NS, &timing, error))
        return false;
    thread->report->block_work = gpu_load_block_work(thread->kernel);
    count(&thread->report->alone, timing);
    return true;
}

static void publish_cpu_time(struct load_thread *thread)
{
    const struct cpu_time used = cpu_time_of(RUSAGE_THREAD);
    counter_set(&thread->user_ns, used.user_ns);
    counter_set(&thread->system_ns, used.system_ns);
}

/* The time of a launch that came late includes the GPU's wait for it. */
static bool time_beside_io(struct load_thread *thread, struct error *error)
{
    struct load_report *report = thread->report;
    const uint64_t usual_ns =
        counter_get(&report->alone.elapsed_ns) / counter_get(&report->alone.launches);
    while (goes_on(thread)) {
        const struct launch *launch = &thread->queue[thread->awaited % GPU_LOAD_QUEUE];
        struct timing timing = {0};
        if (!advance(thread, &timing, error))
            return false;
        if (launch->window % 2 && launch->window == thread->loads->window) {
            count(&report->beside_io, timing);
            if (launch->came_late && timing.elapsed_ns > usual_ns)
                counter_add(&report->starved_ns, timing.elapsed_ns - usual_ns);
        }
        publish_cpu_time(thread);
    }
    return true;
}

static void report_failure(const struct load_thread *thread, struct error *error)
{
    error_prefix(error, "--gpu-load");
    shm_fail(thread->loads->shm, UNPLACED, error);
}

static void *run_load(void *argument)
{
    struct load_thread *thread = argument;
    struct error error;
    prctl(PR_SET_NAME, "gpuio-load");
    const bool timed = time_alone(thread, &error);
    if (!timed)
        report_failure(thread, &error);
    publish_cpu_time(thread);
    sem_post(&thread->loads->timed_alone);
    if (timed && !time_beside_io(thread, &error))
        report_failure(thread, &error);
    if (thread->kernel)
        gpu_load_close(thread->kernel);
    return NULL;
}

struct gpu_loads *gpu_loads_start(struct run_shm *shm)
{
    struct gpu_loads *loads = xcalloc(1, sizeof *loads);
    loads->shm = shm;
    sem_init(&loads->timed_alone, 0, 0);
    while (loads->count < shm->load_count && !shm_stopping(shm)) {
        struct load_thread *thread = &loads->threads[loads->count];
        struct error error;
        thread->loads = loads;
        thread->report = &shm->loads[loads->count];
        if (thread_start(&thread->id, run_load, thread, &error))
            loads->count++;
        else
            report_failure(thread, &error);
    }
    for (uint32_t waiting = loads->count; waiting > 0;)
        waiting -= sem_wait(&loads->timed_alone) == 0;
    return loads;
}

void gpu_loads_open_window(struct gpu_loads *loads)
{
    if (loads)
        loads->window |= 1;
}

void gpu_loads_close_window(struct gpu_loads *loads)
{
    if (loads)
        loads->window++;
}

struct cpu_time cpu_time_without_loads(const struct gpu_loads *loads)
{
    struct cpu_time used = cpu_time_of(RUSAGE_SELF);
    for (uint32_t i = 0; loads && i < loads->count; i++) {
        used.user_ns -= MIN(counter_get(&loads->threads[i].user_ns), used.user_ns);
        used.system_ns -= MIN(counter_get(&loads->threads[i].system_ns), used.system_ns);
    }
    return used;
}

void gpu_loads_stop(struct gpu_loads *loads)
{
    if (!loads)
        return;
    loads->quit = true;
    for (uint32_t i = 0; i < loads->count; i++)
        pthread_join(loads->threads[i].id, NULL);
    sem_destroy(&loads->timed_alone);
    free(loads);
}
