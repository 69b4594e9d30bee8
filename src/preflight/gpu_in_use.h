/* Whether a job has its GPUs to itself, by what the inventory found before any run. */
#pragma once

#include "plan/point.h"

/* After placement. What the ranks have already agreed on for the job stays. */
enum gpu_use gpu_in_use_find(const struct job *job);
/* Once the engine is set: says who else is there, and what gpuio chose because of it. */
void gpu_in_use_note(struct job *job, struct arena *arena);
