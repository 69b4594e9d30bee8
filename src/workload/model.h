/* The script of --model. */
#pragma once

#include "plan/plan.h"

bool model_script(struct script *script, const struct job *job, struct arena *arena,
                  struct error *error);

/* Whether the job's buffers are on the host. */
static inline bool job_ends_on_host(const struct job *job)
{
    return !job->uses_gpu ||
           (job->options.memory != MEMORY_AUTO && !memory_is_on_gpu(job->options.memory));
}
