/* One thread of a runner. Each call is made on that thread. */
#pragma once

#include "run/payload.h"
#include "run/probes.h"
#include "trace/writer.h"

struct request {
    struct io_request io; /* first, so that the engine's pointer is the request's */
    uint64_t start_ns, due_ns;
    uint32_t slot;
    uint32_t moved_bytes; /* by earlier, short transfers */
};

/* As the engine returned it. A transfer that is only short has not. */
static inline bool request_failed(const struct io_request *io)
{
    return io->result <= 0 || io->result > io->size_bytes;
}

static inline void request_make_whole(struct request *request)
{
    request->io.file_offset -= request->moved_bytes;
    request->io.buffer_offset -= request->moved_bytes;
    request->io.size_bytes += request->moved_bytes;
    request->moved_bytes = 0;
}

struct worker {
    struct board *board;
    uint32_t index;
    const struct worker_orders *orders;
    struct worker_counters *counters;

    struct arena arena;
    /* The files, then with O_DIRECT the same files without it, for pieces that it would refuse.
     * One that is closed is -1. */
    int *fds;
    uint32_t fd_count;
    uint32_t unaligned_mask; /* bits of an offset or a size that send a request to those */
    uint32_t unaligned_buffer_mask;
    struct payload payload;
    struct engine_config config;
    const struct engine_ops *ops;
    engine_t *engine;
    struct load load;
    struct io_request **idle, **batch; /* `depth` each */
    uint32_t idle_count;
    struct trace_writer writer; /* it has no sink without --trace */
    uint32_t *trace_files;      /* the trace's number for each file */
};

/* Opens the files, the buffer and the engine. */
bool worker_open(struct worker *worker, struct error *error);
/* Only after every stage went well: an engine that has failed may have requests in flight. */
void worker_close(struct worker *worker);

/* Does the worker's part of a stage after the set-up. */
bool worker_do_stage(struct worker *worker, enum stage stage, struct error *error);

/* In worker_files.c. */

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

/* In resident.c. */
bool worker_check_resident(struct worker *worker, struct error *error);

/* In observe.c. The requests are the first `count` of the batch. */

static inline bool worker_is_observed(const struct worker *worker)
{
    return probes_attached() || worker->writer.sink;
}

/* `sink` may be NULL. */
void observe_open(struct worker *worker, struct trace_sink *sink);
void observe_submits(struct worker *worker, uint32_t count);
void observe_completions(struct worker *worker, uint32_t count, uint64_t now_ns);
void observe_call(struct worker *worker, enum event event, uint32_t file, uint64_t start_ns,
                  uint64_t end_ns);

/* In loop.c. Makes requests until the load, the time or the run ends, and waits for them all. */
struct window {
    struct stage_counters *counters;
    struct dir_counters *events; /* NULL outside the measurement */
    struct trainer *trainer;
    uint64_t start_ns, end_ns;
    bool paced, reads_only;
};
bool worker_loop(struct worker *worker, const struct window *window, struct error *error);
