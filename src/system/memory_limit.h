/* How much host memory this process can take before the kernel kills it. */
#pragma once

#include "base/alloc.h"

struct memory_limit {
    double total_bytes;
    double usable_bytes; /* less what a cgroup holds already, and a reserve */
    const char *owner;   /* what has no more: "this machine", "the cgroup /slurm/job_7" */
};

/* The least of the machine's memory, that of the NUMA nodes in the cpuset, and what each cgroup
 * above the process has left. Memory that the kernel can reclaim counts as free. */
struct memory_limit memory_limit(struct arena *arena);
