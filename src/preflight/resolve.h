/* Turns a job's `auto` options into values for this machine, by what can run on it. */
#pragma once

#include "plan/plan.h"

/* Whether the job could use a GPU, or be placed by one, so that the GPUs must be looked at. */
bool job_may_need_gpu(const struct job *job);

/* Before placement: sets uses_gpu. With --gpu-load, that holds for a host engine too. */
void resolve_gpu_use(struct job *job, bool has_gpu);
/* After placement. An `auto` engine on a GPU becomes bounce, until a trial shows a better way. */
void resolve_engine(struct job *job, struct arena *arena);
/* Whether to try the job's storage with cuFile, and the engine to take if that is peer to peer. */
const struct engine_type *resolve_peer_engine(const struct job *job,
                                              const struct gpu_inventory *inventory);
/* Sets the engine, and the depth, memory and the rest that follow from it. */
void resolve_set_engine(struct job *job, const struct engine_type *engine);

/* Whether the engine can run here, with the reason if not. */
bool engine_check_available(const struct engine_type *engine, const struct gpu_inventory *inventory,
                            struct error *error);
