/* The inside of the stand-in libcufile. */
#pragma once

#include "cuda_inside.h"

#include <cufile.h>

#define STATUS(code) ((CUfileError_t){(code), CUDA_SUCCESS})

/*
 * Defines `name` as `function` from a version of the library on. For an older one dlsym gives NULL,
 * as if the symbol were not there.
 */
#define SINCE(version, name, function)                                                             \
    __attribute__((used)) static __typeof__(&(name)) resolve_##name(void)                          \
    {                                                                                              \
        return library_version() >= (version) ? (function) : NULL;                                 \
    }                                                                                              \
    __typeof__(name)(name) __attribute__((ifunc("resolve_" #name)))

static inline int library_version(void)
{
    return (int)setting("CUFILE_VERSION", 1170);
}

enum { POOL_CLASS_LIMIT = 16, DIRECT_ALIGN_BYTES = 4096 };

struct pool_class {
    size_t size_kib, count;
};

/* cufile.json over the defaults. It is read once, at the first call that needs it. */
struct config {
    size_t sizes[CUFILE_PARAM_PROPERTIES_BATCH_IO_TIMEOUT_MS + 1];
    bool flags[CUFILE_PARAM_STREAM_MEMOPS_BYPASS + 1];
    struct pool_class pool[POOL_CLASS_LIMIT];
    size_t pool_class_count;
    bool logs_info;
};

const struct config *config(void);

/* Opens the driver if it is not open, as the calls that register or move anything do. */
CUfileOpError driver_ensure_open(void);
bool driver_is_open(void);
void log_line(const char *level, const char *format, ...) PRINTF_LIKE(2);

struct handle {
    struct handle *next;
    int fd;
    int buffered_fd; /* the library's own, for what O_DIRECT would refuse */
    atomic_int requests;
};

struct request {
    struct handle *handle;
    bool write;
    uint8_t *base;
    size_t size_bytes;
    off_t file_offset, buffer_offset;
    bool on_stream;
};

/* Checks a request and counts it on its handle, until request_end. */
CUfileOpError request_begin(const struct request *request, const char *call);
void request_end(const struct request *request);
bool request_is_aligned(const struct request *request);
bool request_is_registered(const struct request *request);

/* ROUTE_RDMA is from user space: the library counts it as ROUTE_NVFS, and nvidia-fs sees nothing.
 */
enum route { ROUTE_COMPAT, ROUTE_NVFS, ROUTE_P2PDMA, ROUTE_RDMA };

/* Whether nothing can go peer to peer. */
bool route_is_always_compat(void);
enum route route_next(const struct request *request, bool in_batch);
/* Moves the bytes. Returns their count, a negated errno or a negated cuFile code. */
ssize_t request_move(const struct request *request, enum route route, bool in_batch);

void module_open(void);
/* Makes the ioctl by which the real library hands a request to nvidia-fs. False if it fails. */
bool module_take(const struct request *request, bool in_batch);

void stats_open(void);
/* Logs the counters, if the settings ask for that. */
void stats_close(void);
void report_log(const CUfileStatsLevel3_t *stats);
/* `context` is NULL for host memory. */
void stats_count_request(const struct request *request, CUcontext context, enum route route,
                         bool in_batch, size_t moved_bytes);
void stats_count_batch(enum route route, bool by_threads);
