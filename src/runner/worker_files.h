/* A worker's descriptors. Each opens its own: a shared one is a shared cache line on every call. */
#pragma once

#include "runner/worker.h"

const char *worker_path(const struct worker *worker, uint32_t file);
/* Those that stay open for the whole run. */
bool worker_open_files(struct worker *worker, struct error *error);
void worker_close_files(struct worker *worker);
/* One of `fds`, without telling the engine. */
bool worker_open_descriptor(struct worker *worker, uint32_t index, struct error *error);

typedef bool file_call_t(struct worker *worker, uint32_t file, struct error *error);
file_call_t worker_open_file, worker_close_file, worker_fsync, worker_drop_cache;
/* For each file that the worker uses, opening it meanwhile if need be. */
bool worker_each_file(struct worker *worker, file_call_t *call, struct error *error);

static inline bool worker_has_open(const struct worker *worker, uint32_t file)
{
    return worker->fds[file] >= 0;
}
