#include "runner/worker_files.h"

#include "target/target.h"

#include <errno.h>
#include <string.h>

const char *worker_path(const struct worker *worker, uint32_t file)
{
    if (!worker->config->has_files)
        return "null";
    const uint32_t index = worker->config->first_file + file % worker->config->workload.file_count;
    return shm_at(worker->shm, shm_file(worker->shm, index)->path_at);
}

static bool through_cufile(const struct worker *worker)
{
    return engine_has(worker->type, ENGINE_CUFILE);
}

bool worker_open_descriptor(struct worker *worker, uint32_t index, struct error *error)
{
    const struct worker_config *config = worker->config;
    /* O_NOATIME saves each read a look at the clock. cuFile refuses it. */
    const uint32_t mode =
        (config->workload.read_percent < 100 ? TARGET_WRITES : 0) |
        (config->direct_align_bytes && index < config->workload.file_count ? TARGET_DIRECT : 0) |
        (!through_cufile(worker) && !config->reopens ? TARGET_NO_ATIME : 0);
    worker->fds[index] = worker->io->open(worker_path(worker, index), mode);
    if (worker->fds[index] < 0)
        return fail(
            error, STATUS_FAILED, "cannot open %s: %s%s", worker_path(worker, index),
            strerror(errno),
            errno != EMFILE ? ""
            : config->workload.scripted
                ? "; each worker keeps its files open, so raise `ulimit -Hn` or lower --threads"
                : "; raise `ulimit -Hn`, lower --files or --threads, or use --open each");
    return true;
}

static bool open_for_good(struct worker *worker, uint32_t file, struct error *error)
{
    for (uint32_t i = file; i < worker->fd_count && worker->fds[i] < 0;
         i += worker->config->workload.file_count)
        if (!worker_open_descriptor(worker, i, error))
            return false;
    return true;
}

bool worker_open_files(struct worker *worker, struct error *error)
{
    const struct worker_config *config = worker->config;
    const struct workload_shape *shape = &worker->workload.shape;
    const uint32_t files = config->has_files ? shape->file_count : 0;
    worker->io = target_type_of(worker_path(worker, 0))->io;
    /* cuFile deals with unaligned requests itself, and bounce aligns its own staging. */
    if (config->direct_align_bytes && !through_cufile(worker))
        worker->unaligned_mask = config->direct_align_bytes - 1;
    if (engine_has(worker->type, ENGINE_TO_HOST))
        worker->unaligned_buffer_mask = worker->unaligned_mask;
    worker->fd_count = worker->unaligned_mask ? 2 * files : files;
    worker->fds = arena_alloc(&worker->arena, worker->fd_count, sizeof *worker->fds);
    for (uint32_t i = 0; i < worker->fd_count; i++)
        worker->fds[i] = -1;
    const uint64_t uses = config->reopens ? 0 : shape->scripted ? shape->step_count : files;
    for (uint64_t i = 0; i < uses; i++)
        if (!open_for_good(worker, shape->scripted ? shape->steps[i].file : (uint32_t)i, error))
            return false;
    return true;
}

void worker_close_files(struct worker *worker)
{
    for (uint32_t i = 0; i < worker->fd_count; i++)
        if (worker->fds[i] >= 0)
            worker->io->close(worker->fds[i]);
}

bool worker_open_file(struct worker *worker, uint32_t file, struct error *error)
{
    if (!worker_open_descriptor(worker, file, error))
        return false;
    if (!worker->ops->attach || worker->ops->attach(worker->engine, file, error))
        return true;
    error_prefix(error, "%s", worker_path(worker, file));
    return false;
}

/* A network file system may report a failed write only here. */
bool worker_close_file(struct worker *worker, uint32_t file, struct error *error)
{
    if (worker->ops->detach)
        worker->ops->detach(worker->engine, file);
    bool ok = true;
    for (uint32_t i = file; i < worker->fd_count; i += worker->config->workload.file_count) {
        if (worker->fds[i] >= 0 && worker->io->close(worker->fds[i]) != 0)
            ok = fail(error, STATUS_FAILED, "closing %s: %s", worker_path(worker, i),
                      strerror(errno));
        worker->fds[i] = -1;
    }
    return ok;
}

bool worker_fsync(struct worker *worker, uint32_t file, struct error *error)
{
    if (!worker->config->has_files ||
        worker->io->sync(worker->fds[file], worker->config->fdatasync) == 0)
        return true;
    const int code = errno;
    fail_as(ERROR_FSYNC, error, STATUS_FAILED, "fsync %s: ", worker_path(worker, file));
    engine_explain(worker->type, &worker->engine_config, OP_FSYNC, code, error);
    return false;
}

bool worker_drop_cache(struct worker *worker, uint32_t file, struct error *error)
{
    (void)error;
    worker->io->drop_cache(worker->fds[file]);
    return true;
}

bool worker_each_file(struct worker *worker, file_call_t *call, struct error *error)
{
    const struct worker_config *config = worker->config;
    for (uint32_t file = 0; config->has_files && file < config->workload.file_count; file++) {
        if (config->reopens && !worker_open_file(worker, file, error))
            return false;
        if ((worker_has_open(worker, file) && !call(worker, file, error)) ||
            (config->reopens && !worker_close_file(worker, file, error)))
            return false;
        counter_add(&worker->counters->heartbeat, 1);
    }
    return true;
}
