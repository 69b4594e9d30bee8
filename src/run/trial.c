#include "run/trial.h"

#include "base/arith.h"
#include "plan/files.h"
#include "result/result.h"
#include "run/cufile_setup.h"
#include "run/footprint.h"
#include "run/resolve.h"
#include "run/safety.h"
#include "run/watch.h"

#include <string.h>

/* Enough for nvidia-fs's counters, which are in MiB. */
#define TRIAL_BYTES (16 * MIB)

/* Returns the route of a short read of the job's first file, or why that failed. */
static json_t *try_cufile(const struct job *original, const struct gpu_inventory *inventory)
{
    struct arena arena = {0};
    struct worker_plan worker = original->workers[0];
    struct job job = *original;
    options_init(&job.asked, &arena);
    job.asked.cufile = original->options.cufile;
    job.asked.timeout_ns = original->options.timeout_ns;
    job.options = job.asked;
    job.options.file = job.files.items[0];
    job.options.engine = engine_types[ENGINE_GDS].name;
    job.options.offset_bytes = worker.offset_bytes;
    job.options.size_bytes =
        MIN(original->file_sizes ? original->file_sizes[0] : worker.size_bytes, TRIAL_BYTES);
    job.script = NULL;
    job.file_sizes = NULL;
    job.workers = &worker;
    job.files.count = worker.file_count = 1;
    job.notes = (struct text_list){0};
    resolve_engine(&job, &arena);
    job_assign_ranges(&job, &arena);
    struct error unused;
    safety_choose_direct(&job, &arena, &unused);

    const struct point point = {.name = "trial", .jobs = &job, .job_count = 1};
    json_t *run = watch_run(&point, &(struct watch_setting){.inventory = inventory});
    json_t *route = json_string(result_outcome(run) == OUTCOME_OK ? json_text_at(run, "path/route")
                                                                  : "refused");
    json_decref(run);
    arena_free(&arena);
    return route;
}

static const char *route_for(const struct job *job, const struct gpu_inventory *inventory,
                             json_t *verdicts, struct arena *arena)
{
    const char *key =
        arena_printf(arena, "%u %s", job->workers[0].gpu->index,
                     *job->storage->mount_point ? job->storage->mount_point : job_target(job));
    for (size_t i = 0; i < job->options.cufile.count; i++)
        key = arena_printf(arena, "%s %s", key, job->options.cufile.items[i]);
    if (!json_object_get(verdicts, key))
        json_object_set_new_nocheck(verdicts, key, try_cufile(job, inventory));
    return json_string_value(json_object_get(verdicts, key));
}

static void choose_engine(struct point *point, struct job *job,
                          const struct gpu_inventory *inventory, json_t *verdicts,
                          struct arena *arena)
{
    const struct engine_type *peer = resolve_peer_engine(job, inventory);
    if (!peer) {
        job_note(job, arena, "engine bounce: %s",
                 job_is_in_memory(job)
                     ? "the target is in memory, where there is no peer-to-peer path"
                 : inventory->cufile_problem.status != STATUS_OK
                     ? "there is no usable libcufile (see `gpuio engines`)"
                     : "the options are its own");
        return;
    }
    const char *route = route_for(job, inventory, verdicts, arena);
    if (strcmp(route, "p2p") != 0) {
        job_note(
            job, arena,
            "engine bounce: a trial read through cuFile was %s, not p2p (see `gpuio doctor %s`)",
            route, job_target(job));
        return;
    }
    struct error error;
    resolve_set_engine(job, peer);
    json_t *config =
        footprint_check_buffers(point, &error) ? cufile_setup_config(point, &error) : NULL;
    if (config) {
        safety_choose_direct(job, arena, &error);
        job_note(job, arena, "engine %s: a trial read went peer to peer", peer->name);
    } else {
        resolve_set_engine(job, &engine_types[ENGINE_BOUNCE]);
        job_note(job, arena, "engine bounce: %s", error.text);
    }
    json_decref(config);
}

void trial_choose_engines(struct point *point, const struct gpu_inventory *inventory,
                          json_t *verdicts, struct arena *arena)
{
    for (struct job *job = point->jobs; job < point->jobs + point->job_count; job++)
        if (!engine_find(job->asked.engine) && job_engine(job)->route == ROUTE_BOUNCE)
            choose_engine(point, job, inventory, verdicts, arena);
}
