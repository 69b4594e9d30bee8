/* How much memory a job takes, once its options are resolved, and whether this machine has it. */
#pragma once

#include "plan/plan.h"

/* The blocks of a worker's buffer for one direction, with the gaps that --scatter leaves. */
uint32_t job_buffer_slots(const struct job *job, enum operation op);

/* Whether the buffers fit in the host's memory, each GPU's, and its BAR1. */
bool footprint_check_buffers(const struct point *point, struct error *error);
/* Whether the host buffers of all of this host's ranks fit, beside `file_bytes` of new files in
 * tmpfs. */
bool footprint_check_host(const struct point *point, uint32_t host_ranks, double file_bytes,
                          struct error *error);
/* Whether the files that `mapped` pins fit too, once their sizes are known. */
bool footprint_check_pinning(const struct point *point, uint32_t host_ranks, struct error *error);
