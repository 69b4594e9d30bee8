/* Gives each worker its GPU, core and NUMA node. */
#pragma once

#include "placement/placement_mates.h"
#include "placement/placement_names.h"
#include "plan/plan.h"

/* `xml` names another machine's lstopo export, or is NULL for this machine; the GPUs are then
 * those of the export. `inventory` is NULL when no job may use a GPU, and must outlive the placer.
 * In a dry run the targets, GPUs, CPUs and nodes that the options name need not exist. */
struct placer *placer_open(const char *xml, const struct gpu_inventory *inventory, bool dry_run,
                           struct error *error);
/* Sets each job's `storage` and `workers`, replaces `auto` in its options.gpu and options.numa,
 * and sets the point's warnings and link. A GPU that is not there is STATUS_UNAVAILABLE. */
bool placer_place(struct placer *placer, struct arena *arena, struct point *point,
                  struct error *error);
/* The result's `system.topology`. */
json_t *placer_topology(const struct placer *placer);
void placer_close(struct placer *placer);

/* Whether the job's buffers are on the host. */
static inline bool job_ends_on_host(const struct job *job)
{
    return !job->uses_gpu ||
           (job->options.memory != MEMORY_AUTO && !memory_is_on_gpu(job->options.memory));
}
