/* Inside the runner: its main thread takes the workers through the stages, one task at a time. */
#pragma once

#include "runner/gpu_loads.h"
#include "runner/worker_stages.h"

#include <hwloc.h>
#include <pthread.h>
#include <semaphore.h>

/* What all workers do next. */
struct task {
    worker_task_t *call; /* NULL to end */
    enum stage stage;
    pthread_barrier_t *next_gate;
};

struct runner {
    struct run_shm *shm;
    int socket;
    hwloc_topology_t topology;
    struct trace_sink sink;
    struct thread *threads;
    struct task task;
    /* Workers that keep their queue are away from the start of the warm-up to the end of the
     * measurement. Meanwhile the others meet at a gate of their own. */
    uint32_t keeper_count, away_count;
    pthread_barrier_t gate_of_all, gate_of_others;
    sem_t done, returned;
    struct gpu_loads *loads; /* NULL unless they are running */
    bool checks_each_pass;
    uint64_t check_stopped_ns; /* where the clock of the read-back stands between two legs */
};

struct thread {
    alignas(128) struct worker worker;
    struct runner *runner;
    pthread_t id;
};

/* Before any worker starts. */
void runner_make_gates(struct runner *runner);
/* On a worker's thread, once it is set up. Returns after the last stage. */
void runner_serve_tasks(struct runner *runner, struct worker *worker);
/* On the main thread, while the workers set themselves up. */
void runner_do_stages(struct runner *runner, uint64_t setup_start_ns);

/* Tells the supervisor, and waits for its answer. */
void runner_announce(const struct runner *runner, enum runner_news news);
void runner_publish_paths(struct run_shm *shm);
