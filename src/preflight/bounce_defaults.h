/* How bounce is set where the user left it to gpuio. docs/engines.md has the rules. */
#pragma once

#include "plan/plan.h"

/* `depth` is that of bounce by itself, and `host_depth` that of its host engine. */
uint64_t bounce_auto_depth(const struct job *job, uint64_t depth, uint64_t host_depth);
/* These need the host engine and the depth, and each what comes before it. */
uint64_t bounce_auto_group_bytes(const struct job *job);
enum kernel_use bounce_auto_kernel(const struct job *job);
/* The size of the slices in which the job's blocks are staged; 0 if they are staged whole. */
uint32_t bounce_slice_bytes(const struct job *job);
