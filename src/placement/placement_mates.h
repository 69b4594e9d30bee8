/* The other MPI ranks on this host, which share its CPUs and GPUs. */
#pragma once

#include "base/json.h"

struct placer;

/* The CPUs and GPUs that this process may use. */
json_t *placer_resources(const struct placer *placer);
/* Takes over the resources of every rank of this host, of which this is number `own`. From then on
 * it leaves room for their workers. */
void placer_share(struct placer *placer, json_t *resources, size_t own);
