#include "telemetry/sampler.h"

#include "base/alloc.h"
#include "base/arith.h"
#include "base/clock.h"
#include "base/thread.h"

#include <math.h>
#include <stdlib.h>

#define LEAST_PERIOD_NS (100 * NS_PER_MS)
#define MOST_PERIOD_NS NS_PER_SECOND
/* The energy counter moves about every 100 ms, which is 5% of this. */
#define LEAST_ENERGY_WINDOW_NS (2 * NS_PER_SECOND)
#define ANSWER_TIMEOUT_NS (200 * NS_PER_MS)
/* The share of a window by which a reading of the energy may miss its edge. */
static const double EDGE_TOLERANCE = 0.05;

/* The first reading only has NVML attach the GPU, which can be slow, before it matters. */
enum edge { EDGE_CHOSEN, EDGE_OPENED, EDGE_CLOSED, EDGES };

struct sampled_gpu {
    struct pci_address pci;
    struct sensor_reading sums;
    uint32_t counts[SENSORS];
    struct gpu_users most_users;
    struct {
        double joules;
        uint64_t at_ns; /* 0 until it is read */
    } edges[EDGES];
};

struct sampler {
    pthread_t thread;
    pthread_mutex_t lock; /* of all that follows; never held during a call of NVML */
    pthread_cond_t changed;
    bool has_started, quit;
    struct error problem;
    struct gpu_inventory *listed; /* NULL unless it is wanted */

    uint64_t epoch; /* a call that began in another one is void */
    struct sampled_gpu gpus[GPU_LIMIT];
    size_t count, next_edge_gpu, next_gpu;
    enum edge edge;
    uint64_t edge_ns[EDGES], period_ns, due_ns;
};

static bool wait_until(struct sampler *sampler, uint64_t deadline_ns)
{
    const struct timespec deadline = to_timespec(deadline_ns);
    return pthread_cond_timedwait(&sampler->changed, &sampler->lock, &deadline) == 0;
}

static void read_edge(struct sampler *sampler)
{
    struct sampled_gpu *gpu = &sampler->gpus[sampler->next_edge_gpu++];
    const struct pci_address pci = gpu->pci;
    const uint64_t epoch = sampler->epoch;
    pthread_mutex_unlock(&sampler->lock);
    const double joules = sensors_joules(pci);
    pthread_mutex_lock(&sampler->lock);
    if (epoch != sampler->epoch)
        return;
    gpu->edges[sampler->edge].joules = joules;
    gpu->edges[sampler->edge].at_ns = clock_ns();
    pthread_cond_broadcast(&sampler->changed);
}

static void add_reading(struct sampled_gpu *gpu, const struct sensor_reading *reading)
{
    for (size_t i = 0; i < SENSORS; i++)
        if (!isnan(reading->values[i]))
            gpu->sums.values[i] += reading->values[i], gpu->counts[i]++;
    gpu->most_users.processes = MAX(gpu->most_users.processes, reading->users.processes);
    gpu->most_users.unlisted_bytes =
        fmax(gpu->most_users.unlisted_bytes, reading->users.unlisted_bytes);
    gpu->sums.throttles_known |= reading->throttles_known;
    for (size_t i = 0; i < THROTTLES; i++)
        gpu->sums.throttles[i] |= reading->throttles[i];
}

/* A round starts in the middle of a period, so that it ends in the step that it describes. */
static uint64_t next_round_ns(const struct sampler *sampler, uint64_t now_ns)
{
    const uint64_t opened_ns = sampler->edge_ns[EDGE_OPENED], half_ns = sampler->period_ns / 2;
    return opened_ns + round_up(now_ns - opened_ns + half_ns, sampler->period_ns) - half_ns;
}

static void read_gpu(struct sampler *sampler)
{
    struct sampled_gpu *gpu = &sampler->gpus[sampler->next_gpu];
    const struct pci_address pci = gpu->pci;
    const uint64_t epoch = sampler->epoch, start_ns = clock_ns();
    pthread_mutex_unlock(&sampler->lock);
    const struct sensor_reading reading = sensors_read(pci);
    pthread_mutex_lock(&sampler->lock);
    if (epoch != sampler->epoch)
        return;
    const uint64_t now_ns = clock_ns();
    if (now_ns - start_ns < MOST_PERIOD_NS) /* or it tells of an earlier step */
        add_reading(gpu, &reading);
    sampler->next_gpu = (sampler->next_gpu + 1) % sampler->count;
    if (sampler->next_gpu == 0)
        sampler->due_ns = next_round_ns(sampler, now_ns);
}

static void *sample(void *argument)
{
    struct sampler *sampler = argument;
    struct error problem = {0};
    const bool works = sensors_start(&problem);
    if (works && sampler->listed)
        sensors_list(sampler->listed);
    pthread_mutex_lock(&sampler->lock);
    sampler->has_started = true;
    sampler->problem = problem;
    pthread_cond_broadcast(&sampler->changed);
    while (works && !sampler->quit) {
        if (sampler->next_edge_gpu < sampler->count)
            read_edge(sampler);
        else if (sampler->edge != EDGE_OPENED || sampler->count == 0)
            pthread_cond_wait(&sampler->changed, &sampler->lock);
        else if (clock_ns() >= sampler->due_ns)
            read_gpu(sampler);
        else
            wait_until(sampler, sampler->due_ns);
    }
    pthread_mutex_unlock(&sampler->lock);
    return NULL;
}

static struct sampler *start(bool lists)
{
    struct sampler *sampler = xcalloc(1, sizeof *sampler);
    sampler->listed = lists ? xcalloc(1, sizeof *sampler->listed) : NULL;
    pthread_mutex_init(&sampler->lock, NULL);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&sampler->changed, &attributes);
    struct error problem;
    if (!thread_start(&sampler->thread, sample, sampler, &problem))
        sampler->problem = problem, sampler->has_started = sampler->quit = true;
    return sampler;
}

struct sampler *sampler_start(void)
{
    return start(false);
}

struct sampler *sampler_start_listing(struct gpu_inventory *inventory, uint64_t timeout_ns,
                                      struct error *error)
{
    struct sampler *sampler = start(true);
    const uint64_t deadline_ns = clock_ns() + timeout_ns;
    pthread_mutex_lock(&sampler->lock);
    while (!sampler->has_started && wait_until(sampler, deadline_ns))
        continue;
    if (sampler->has_started)
        *inventory = *sampler->listed, *error = sampler->problem;
    else
        error_set(error, STATUS_UNAVAILABLE, "NVML did not answer in %s; see nvidia-smi and dmesg",
                  spell_duration(timeout_ns).text);
    pthread_mutex_unlock(&sampler->lock);
    return sampler;
}

/* Releases the lock. */
static void pass_edge(struct sampler *sampler, enum edge edge)
{
    sampler->epoch++;
    sampler->edge = edge;
    sampler->edge_ns[edge] = clock_ns();
    sampler->next_edge_gpu = sampler->next_gpu = 0;
    pthread_cond_broadcast(&sampler->changed);
    pthread_mutex_unlock(&sampler->lock);
}

void sampler_choose(struct sampler *sampler, const struct gpu_info *const *gpus, size_t count)
{
    pthread_mutex_lock(&sampler->lock);
    sampler->count = count;
    for (size_t i = 0; i < count; i++)
        sampler->gpus[i] =
            (struct sampled_gpu){.pci = gpus[i]->pci, .most_users.unlisted_bytes = NAN};
    pass_edge(sampler, EDGE_CHOSEN);
}

void sampler_open_window(struct sampler *sampler, uint64_t step_ns)
{
    pthread_mutex_lock(&sampler->lock);
    sampler->period_ns = MIN(MAX(step_ns, LEAST_PERIOD_NS), MOST_PERIOD_NS);
    sampler->due_ns = clock_ns() + LEAST_PERIOD_NS / 4; /* so that a short run has a reading */
    pass_edge(sampler, EDGE_OPENED);
}

void sampler_close_window(struct sampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    pass_edge(sampler, EDGE_CLOSED);
}

struct sensor_reading sampler_take(struct sampler *sampler, size_t gpu)
{
    pthread_mutex_lock(&sampler->lock);
    struct sampled_gpu *sampled = &sampler->gpus[gpu];
    struct sensor_reading mean = sampled->sums;
    for (size_t i = 0; i < SENSORS; i++) {
        mean.values[i] = sampled->counts[i] ? mean.values[i] / sampled->counts[i] : NAN;
        sampled->counts[i] = 0;
    }
    sampled->sums = (struct sensor_reading){0};
    pthread_mutex_unlock(&sampler->lock);
    return mean;
}

struct gpu_users sampler_most_users(struct sampler *sampler, size_t gpu)
{
    pthread_mutex_lock(&sampler->lock);
    const struct gpu_users users = sampler->gpus[gpu].most_users;
    pthread_mutex_unlock(&sampler->lock);
    return users;
}

double sampler_joules(struct sampler *sampler, size_t gpu, uint64_t window_ns)
{
    if (window_ns < LEAST_ENERGY_WINDOW_NS)
        return NAN;
    pthread_mutex_lock(&sampler->lock);
    const struct sampled_gpu *sampled = &sampler->gpus[gpu];
    while (sampled->edges[EDGE_OPENED].at_ns && !sampled->edges[EDGE_CLOSED].at_ns &&
           wait_until(sampler, sampler->edge_ns[EDGE_CLOSED] + ANSWER_TIMEOUT_NS))
        continue;
    const double window = (double)window_ns, slack = window * EDGE_TOLERANCE;
    const double opened = (double)sampled->edges[EDGE_OPENED].at_ns,
                 closed = (double)sampled->edges[EDGE_CLOSED].at_ns,
                 start = (double)sampler->edge_ns[EDGE_OPENED];
    const double joules = sampled->edges[EDGE_CLOSED].joules - sampled->edges[EDGE_OPENED].joules;
    pthread_mutex_unlock(&sampler->lock);
    const bool on_time = fabs(opened - start) <= slack && fabs(closed - start - window) <= slack;
    return on_time && joules > 0 ? joules * window / (closed - opened) : NAN;
}

void sampler_stop(struct sampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    const bool has_thread = !sampler->quit;
    sampler->quit = true;
    pass_edge(sampler, EDGE_CLOSED);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const struct timespec deadline = to_timespec(timespec_ns(now) + ANSWER_TIMEOUT_NS);
    if (has_thread && pthread_timedjoin_np(sampler->thread, NULL, &deadline) != 0) {
        pthread_detach(sampler->thread); /* it is stuck in NVML, and keeps its memory */
        return;
    }
    free(sampler->listed);
    free(sampler);
}
