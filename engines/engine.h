/*
 * The one interface of all engines. An engine belongs to the thread that opened it.
 *
 * A request completes once, and only when its bytes are at their destination: for a read into a
 * GPU, in GPU memory. It may complete short; the caller submits the rest.
 */
#pragma once

#include "base/error.h"
#include "base/histogram.h"
#include "base/operation.h"
#include "gpu/buffer.h"

#include <stdint.h>

enum kernel_use { KERNEL_AUTO, KERNEL_OFF, KERNEL_ON, KERNEL_PERSISTENT };
enum polling { POLL_OFF, POLL_IO, POLL_SQ };

struct io_request {
    uint64_t file_offset, buffer_offset;
    int64_t result; /* bytes moved, or a negated errno or cuFile code */
    uint32_t size_bytes;
    uint32_t file; /* in the config's fds */
    enum operation op;
};

/* What an engine tells of itself. */
struct engine_report {
    char gave_up[256];                 /* what it could not have, and ran without */
    uint64_t spun_ns;                  /* CPU time that went on waiting, not on work */
    uint64_t pinning_ns, pinned_bytes; /* of files that it mapped */
    uint32_t refused_file;             /* the one that `open` failed on, if a file was the cause */
    void *staging;                     /* host memory of its own that the data passes through */
};

struct engine_config {
    const int *fds; /* -1 for one that is closed */
    uint32_t fd_count;
    bool files_change;                 /* the caller opens and closes them between requests */
    uint64_t offset_bytes, size_bytes; /* all requests lie in this range of each file */
    const uint64_t *file_sizes;        /* in place of `size_bytes`, unless NULL */
    const struct buffer *buffer;
    uint32_t depth;       /* the caller never has more requests in flight */
    uint32_t block_bytes; /* nor a larger one */
    bool page_aligned;    /* every offset and size is a multiple of 4 KiB */
    bool register_buffers;
    enum polling poll;
    const struct engine_type *host;  /* bounce: what does the storage side */
    uint32_t group_bytes;            /* bounce, mapped: the most that crosses the link as one */
    enum kernel_use kernel;          /* bounce: to move the groups, in place of the copy engine */
    bool kernel_required;            /* or else it copies if the kernel does not load */
    const struct engine_ops *sliced; /* sliced: the engine that gets the slices */
    uint32_t slice_bytes;
    struct engine_report *report;
    counter_t *heartbeat; /* a long set-up moves it, so that it is not taken for a hang */
};

/* In requests. */
static inline uint32_t engine_group_limit(const struct engine_config *config)
{
    return config->group_bytes > config->block_bytes ? config->group_bytes / config->block_bytes
                                                     : 1;
}

/* Each engine defines its own state behind this. */
typedef void engine_t;

typedef bool engine_attach_t(engine_t *engine, uint32_t file, struct error *error);

/* For `open`, in an engine that keeps something for each file. */
static inline bool engine_attach_open_files(const struct engine_config *config, engine_t *engine,
                                            engine_attach_t *attach, struct error *error)
{
    for (uint32_t file = 0; file < config->fd_count; file++) {
        if (config->fds[file] >= 0 && !attach(engine, file, error)) {
            config->report->refused_file = file;
            return false;
        }
    }
    return true;
}

struct engine_ops {
    /* Whether the kernel offers it. NULL if only the GPU libraries decide that. */
    bool (*probe)(struct error *error);
    /* The config must outlive the engine. */
    engine_t *(*open)(const struct engine_config *config, struct error *error);
    /* Takes all the requests. They need not start before the next reap. */
    bool (*submit)(engine_t *engine, struct io_request *const *requests, uint32_t count,
                   struct error *error);
    /* Puts completed requests in `done`, which has room for `depth`, and returns how many, or -1.
     * Returns fewer than `min` only at the deadline, which an engine that cannot wait with one
     * may overrun. `min` must not exceed what is in flight. */
    int32_t (*reap)(engine_t *engine, struct io_request **done, uint32_t min, uint64_t deadline_ns,
                    struct error *error);
    /* Nothing may be in flight. */
    void (*close)(engine_t *engine);
    /* Where files change: after one was opened, and before it is closed, with nothing in flight.
     * NULL if the engine keeps nothing for a file. */
    engine_attach_t *attach;
    void (*detach)(engine_t *engine, uint32_t file);
};

enum engine_route { ROUTE_NONE, ROUTE_HOST, ROUTE_MAPPED, ROUTE_BOUNCE, ROUTE_CUFILE };

struct engine_type {
    const char *name, *summary;
    enum engine_route route;
    bool asynchronous; /* it can have more than one request in flight */
    bool batched;      /* cuFile's limits on batches apply */
    /* `--depth auto` keeps this many bytes in flight, within the two bounds. */
    uint32_t auto_flight_bytes, auto_depth_min, auto_depth_max;
    const struct engine_ops *ops; /* NULL if this build lacks it */
};

enum engine_id {
    ENGINE_GDS,
    ENGINE_GDS_BATCH,
    ENGINE_GDS_STREAM,
    ENGINE_BOUNCE,
    ENGINE_MAPPED,
    ENGINE_IO_URING,
    ENGINE_PSYNC,
    ENGINE_NULL,
    ENGINE_COUNT,
};

extern const struct engine_type engine_types[ENGINE_COUNT];

/* NULL for any other name, such as "auto". */
const struct engine_type *engine_find(const char *name);

static inline bool engine_uses_gpu(const struct engine_type *type)
{
    return type->route != ROUTE_NONE && type->route != ROUTE_HOST;
}
