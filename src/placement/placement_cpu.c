/*
 * Gives each worker a CPU and a NUMA node. In order of preference: a core of its own near its GPU
 * or device, a hyperthread there, the same further off, and last a CPU that is already taken.
 */
#include "options/device_syntax.h"
#include "placement/placement_state.h"

#include <string.h>

enum remoteness { AT_HOME, IN_PACKAGE, AWAY };

/* The CPUs that a job may use. */
struct pool {
    const struct cpu *cpus;
    size_t count;
};

struct occupancy {
    struct placing *placing;
    struct pool *pools;  /* by seat */
    uint16_t *cpu_load;  /* workers, by CPU number */
    uint16_t *core_load; /* workers, by core; the last is for CPUs that a dry run has assumed */
};

static bool lists_cpus(const struct job *job)
{
    return job->asked.cpus && strcmp(job->asked.cpus, "auto") != 0;
}

static const struct cpu *find_cpu(const struct topology *topology, int32_t number)
{
    for (size_t i = 0; i < topology->cpu_count; i++)
        if (topology->cpus[i].number == number)
            return &topology->cpus[i];
    return NULL;
}

/* Another rank checks its own list. */
static bool listed_pool(struct placing *placing, const struct seat *seat, struct pool *pool,
                        struct error *error)
{
    const char *list = seat->job->asked.cpus;
    const struct topology *topology = placing->placer->topology;
    struct cpu *cpus = NULL;
    size_t count = 0;
    unsigned long first, last;
    for (const char *rest = list; cpu_list_next(&rest, &first, &last);) {
        for (int32_t number = (int32_t)first; number <= (int32_t)last; number++) {
            const struct cpu *cpu = find_cpu(topology, number);
            if (!placing->placer->dry_run && seat_is_own(placing, seat) && !(cpu && cpu->allowed))
                return fail(error, STATUS_USAGE, "--cpus %s: CPU %d %s; this process may use %s",
                            list, number,
                            cpu ? "is outside its cpuset or affinity" : "does not exist",
                            topology_cpu_list(topology, NOT_KNOWN, &placing->scratch));
            const struct cpu assumed = {
                number, (uint32_t)topology->cpu_count, {NOT_KNOWN, NOT_KNOWN}, true};
            *ARENA_PUSH(&placing->scratch, cpus, count) = cpu ? *cpu : assumed;
        }
    }
    *pool = (struct pool){cpus, count};
    return true;
}

static bool list_has_cpu(const char *list, const struct cpu *cpu)
{
    unsigned long first, last;
    while (cpu_list_next(&list, &first, &last))
        if (first <= (unsigned long)cpu->number && (unsigned long)cpu->number <= last)
            return true;
    return false;
}

static bool is_allowed(const struct placing *placing, const struct seat *seat,
                       const struct cpu *cpu)
{
    return seat_is_own(placing, seat) ? cpu->allowed
                                      : list_has_cpu(mate_cpus(placing->placer, seat->mate), cpu);
}

int32_t seat_fixed_node(const struct placing *placing, const struct seat *seat)
{
    const struct topology *topology = placing->placer->topology;
    const struct job *job = seat->job;
    int32_t node = NOT_KNOWN;
    bool several = false;
    for (size_t i = 0; i < topology->cpu_count; i++) {
        const struct cpu *cpu = &topology->cpus[i];
        if (lists_cpus(job) ? !list_has_cpu(job->asked.cpus, cpu) : !is_allowed(placing, seat, cpu))
            continue;
        if (!lists_cpus(job) && job->asked.numa == (uint64_t)cpu->locality.node)
            return cpu->locality.node;
        several |= node != NOT_KNOWN && node != cpu->locality.node;
        node = cpu->locality.node;
    }
    return several ? NOT_KNOWN : node;
}

/* The first core comes last, since it does most of the kernel's housekeeping. */
static struct pool allowed_pool(struct placing *placing, const struct seat *seat)
{
    const struct topology *topology = placing->placer->topology;
    struct cpu *cpus = arena_alloc(&placing->scratch, topology->cpu_count, sizeof *cpus);
    size_t count = 0;
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < topology->cpu_count; i++)
            if ((topology->cpus[i].core == 0) == pass &&
                is_allowed(placing, seat, &topology->cpus[i]))
                cpus[count++] = topology->cpus[i];
    return (struct pool){cpus, count};
}

static bool node_is_allowed(const struct topology *topology, int64_t number)
{
    for (size_t i = 0; i < topology->node_count; i++)
        if (topology->nodes[i].number == number)
            return topology->nodes[i].allowed;
    return false;
}

static bool check_node(const struct placer *placer, uint64_t node, struct error *error)
{
    const struct topology *topology = placer->topology;
    if (node == AUTO || placer->dry_run || node_is_allowed(topology, (int64_t)node))
        return true;
    error_set(error, STATUS_UNAVAILABLE, "NUMA node %lu is not one that this process may use",
              node);
    const char *before = "; --numa can be ";
    for (size_t i = 0; i < topology->node_count; i++) {
        if (topology->nodes[i].allowed) {
            error_append(error, "%s%d", before, topology->nodes[i].number);
            before = ", ";
        }
    }
    return false;
}

/* Where a worker would best run, and what makes it so. */
struct home {
    struct locality locality;
    const char *label;
};

static struct home home_of(const struct topology *topology, const struct seat *seat, size_t worker)
{
    const struct gpu *gpu = seat->gpus[worker];
    if (seat->job->asked.numa != AUTO) {
        struct home home = {{(int32_t)seat->job->asked.numa, NOT_KNOWN}, "the node of --numa"};
        for (size_t i = 0; i < topology->cpu_count; i++)
            if (topology->cpus[i].locality.node == home.locality.node)
                home.locality = topology->cpus[i].locality;
        return home;
    }
    if (gpu && gpu->part &&
        (gpu->part->locality.node != NOT_KNOWN || gpu->part->locality.package != NOT_KNOWN))
        return (struct home){gpu->part->locality, "the GPU"};
    return (struct home){seat->site->locality, seat->site->label};
}

static enum remoteness remoteness(struct locality home, const struct cpu *cpu)
{
    const bool in_package = home.package == cpu->locality.package;
    if (home.node == NOT_KNOWN)
        return home.package == NOT_KNOWN || in_package ? AT_HOME : AWAY;
    return home.node == cpu->locality.node ? AT_HOME : in_package ? IN_PACKAGE : AWAY;
}

/* --numa keeps workers on that node's CPUs however many they are, if it has any. */
static const struct cpu *best_cpu(const struct occupancy *occupancy, const struct pool *pool,
                                  struct locality home, bool stay_home)
{
    const struct cpu *best = NULL;
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < pool->count && least; i++) {
        const struct cpu *cpu = &pool->cpus[i];
        const uint64_t away = remoteness(home, cpu), load = occupancy->cpu_load[cpu->number];
        const uint64_t cost = (stay_home ? away << 32 | load << 16 : load << 32 | away << 16) |
                              occupancy->core_load[cpu->core];
        if (cost < least) {
            best = cpu;
            least = cost;
        }
    }
    return best;
}

static void explain(const struct occupancy *occupancy, const struct job *job,
                    struct worker_plan *worker, const struct cpu *cpu, struct home home)
{
    const struct topology *topology = occupancy->placing->placer->topology;
    const bool anywhere = topology->node_count == 1 ||
                          (home.locality.node == NOT_KNOWN && home.locality.package == NOT_KNOWN);
    const char *what = lists_cpus(job)                    ? "a CPU of --cpus"
                       : occupancy->cpu_load[cpu->number] ? "a shared CPU"
                       : occupancy->core_load[cpu->core]  ? "a hyperthread"
                                                          : "a free core";
    const char *where = remoteness(home.locality, cpu) == AT_HOME ? " near " : " away from ";
    worker->reason = arena_printf(occupancy->placing->arena, "%s%s%s%s%s",
                                  worker->reason ? worker->reason : "", worker->reason ? "; " : "",
                                  what, anywhere ? "" : where, anywhere ? "" : home.label);
}

/* With multipath, the way to the target depends on the node that the worker runs on. */
static void set_distance(struct placing *placing, const struct seat *seat, size_t at, int32_t node)
{
    struct worker_plan *worker = &seat->job->workers[at];
    const struct site *view = seat->views[at] = site_from_node(seat->site, node);
    if (worker->gpu)
        worker->distance = distance_name(site_reach(view, seat->gpus[at]).distance);
    if (worker->distance)
        worker->reason = arena_printf(placing->arena, "%s (%s to %s)", worker->reason,
                                      worker->distance, view->label);
}

/* With `only_ideal`, a worker that would have to leave home or share a CPU is left for later. */
static void place_worker(struct occupancy *occupancy, size_t seat_at, size_t at, bool only_ideal)
{
    const struct topology *topology = occupancy->placing->placer->topology;
    const struct seat *seat = &occupancy->placing->seats[seat_at];
    const struct job *job = seat->job;
    struct worker_plan *worker = &job->workers[at];
    const struct home home = home_of(topology, seat, at);
    const bool node_given = job->asked.numa != AUTO;
    const struct cpu *cpu = best_cpu(occupancy, &occupancy->pools[seat_at], home.locality,
                                     node_given && !lists_cpus(job));
    if (!cpu || (only_ideal &&
                 (occupancy->cpu_load[cpu->number] || remoteness(home.locality, cpu) != AT_HOME)))
        return;
    set_distance(occupancy->placing, seat, at, cpu->locality.node);
    if (seat_is_own(occupancy->placing, seat))
        explain(occupancy, job, worker, cpu, home);
    worker->cpu = cpu->number;
    if (!node_given && node_is_allowed(topology, cpu->locality.node))
        worker->node = cpu->locality.node;
    occupancy->cpu_load[cpu->number]++;
    occupancy->core_load[cpu->core]++;
}

/* Jobs take turns, so that one with many threads does not leave another only hyperthreads. */
static void place_in_turns(struct occupancy *occupancy, bool listed, bool only_ideal)
{
    const struct placing *placing = occupancy->placing;
    bool more = true;
    for (size_t at = 0; more; at++) {
        more = false;
        for (size_t i = 0; i < placing->seat_count; i++) {
            const struct job *job = placing->seats[i].job;
            if (at >= job->options.threads || lists_cpus(job) != listed)
                continue;
            more = true;
            if (job->workers[at].cpu == UNPLACED)
                place_worker(occupancy, i, at, only_ideal);
        }
    }
}

static void record_node(struct job *job)
{
    int32_t node = job->workers[0].node;
    for (size_t i = 1; i < job->options.threads; i++)
        node = job->workers[i].node == node ? node : UNPLACED;
    job->options.numa = node == UNPLACED ? AUTO : (uint64_t)node;
}

/* Open MPI binds each of two ranks to one core, unless it is told otherwise. */
static void note_binding(const struct placing *placing, const struct seat *seat,
                         struct pool allowed)
{
    const size_t ranks = json_array_size(placing->placer->mates);
    if (ranks && seat_is_own(placing, seat) && allowed.count < seat->job->options.threads &&
        allowed.count * ranks < placing->placer->topology->cpu_count)
        job_note(
            seat->job, placing->arena,
            "the launcher gives this rank %zu CPU%s for %u threads; use mpirun --bind-to none, "
            "or srun --cpus-per-task",
            allowed.count, allowed.count == 1 ? "" : "s", (unsigned)seat->job->options.threads);
}

bool place_on_cpus(struct placing *placing, struct error *error)
{
    const struct topology *topology = placing->placer->topology;
    struct occupancy occupancy = {
        placing, arena_alloc(&placing->scratch, placing->seat_count, sizeof *occupancy.pools),
        arena_alloc(&placing->scratch, CPU_LIMIT, sizeof *occupancy.cpu_load),
        arena_alloc(&placing->scratch, topology->cpu_count + 1, sizeof *occupancy.core_load)};
    struct pool allowed = {0};
    for (size_t i = 0; i < placing->seat_count; i++) {
        const struct seat *seat = &placing->seats[i];
        const struct job *job = seat->job;
        if (i == 0 || seat->mate != seat[-1].mate)
            allowed = allowed_pool(placing, seat);
        note_binding(placing, seat, allowed);
        occupancy.pools[i] = allowed;
        if (!check_node(placing->placer, job->asked.numa, error) ||
            (lists_cpus(job) && !listed_pool(placing, seat, &occupancy.pools[i], error)))
            return false;
        for (size_t at = 0; at < job->options.threads; at++) {
            job->workers[at].cpu = UNPLACED;
            job->workers[at].node = job->asked.numa == AUTO ? UNPLACED : (int32_t)job->asked.numa;
            if (occupancy.pools[i].count == 0) {
                set_distance(placing, seat, at, NOT_KNOWN);
                job->workers[at].reason = "no CPU of the topology is allowed, so it is not pinned";
            }
        }
    }
    for (int listed = 1; listed >= 0; listed--) {
        place_in_turns(&occupancy, listed, true);
        place_in_turns(&occupancy, listed, false);
    }
    for (size_t i = 0; i < placing->seat_count; i++)
        record_node(placing->seats[i].job);
    return true;
}
