/* Gives a job of --model or --replay its script, and the files and options that follow from it. */
#pragma once

#include "plan/plan.h"

/* The points of a sweep share their scripts. A zeroed one is empty. */
struct script_shelf {
    struct shelved {
        const char *key;
        const struct script *script;
    } * items;
    size_t count;
};

/* Before the job is placed. Does nothing to any other job. */
bool script_prepare(struct job *job, struct script_shelf *shelf, struct arena *arena,
                    struct error *error);
/* Once it is placed. */
void script_name_files(struct job *job, struct arena *arena);

/* In model.c and replay.c. */
bool model_script(struct script *script, const struct job *job, struct arena *arena,
                  struct error *error);
bool replay_script(struct script *script, const struct job *job, struct arena *arena,
                   struct error *error);

/* Whether its buffers are on the host. */
static inline bool job_ends_on_host(const struct job *job)
{
    return !job->uses_gpu ||
           (job->options.memory != MEMORY_AUTO && !memory_is_on_gpu(job->options.memory));
}
