/* The part of libcufile's binary interface that is traced. It is declared here so that the tracer
 * is the same with and without the CUDA Toolkit; the tests call it through the real header. */
#pragma once

#include "trace/preload/preload.h"

struct cufile_status {
    int code, cuda_code;
};

enum { CUFILE_HANDLE_IS_FD = 1, CUFILE_OPCODE_WRITE = 1 };
enum {
    CUFILE_ENTRY_WAITING = 0x1,
    CUFILE_ENTRY_PENDING = 0x2,
    CUFILE_ENTRY_INVALID = 0x4,
    CUFILE_ENTRY_CANCELED = 0x8,
    CUFILE_ENTRY_COMPLETE = 0x10,
    CUFILE_ENTRY_TIMEOUT = 0x20,
};

struct cufile_description {
    int type;
    union {
        int fd;
        void *other;
    };
};

struct cufile_batch_entry {
    int mode;
    char *base;
    off_t file_offset, buffer_offset;
    size_t size;
    void *handle;
    int opcode;
    void *cookie;
};

struct cufile_batch_outcome {
    void *cookie;
    int status;
    ssize_t result;
};

EXPORTED struct cufile_status cuFileDriverOpen(void);
EXPORTED struct cufile_status cuFileDriverClose(void);
EXPORTED struct cufile_status cuFileDriverClose_v2(void);
EXPORTED struct cufile_status cuFileHandleRegister(void **handle,
                                                   struct cufile_description *description);
EXPORTED void cuFileHandleDeregister(void *handle);
EXPORTED struct cufile_status cuFileBufRegister(const void *base, size_t size, int flags);
EXPORTED struct cufile_status cuFileBufDeregister(const void *base);
EXPORTED ssize_t cuFileRead(void *handle, char *base, size_t size, off_t file_offset,
                            off_t buffer_offset);
EXPORTED ssize_t cuFileWrite(void *handle, char *base, size_t size, off_t file_offset,
                             off_t buffer_offset);
EXPORTED struct cufile_status cuFileReadAsync(void *handle, char *base, size_t *size,
                                              off_t *file_offset, off_t *buffer_offset,
                                              ssize_t *result, void *stream);
EXPORTED struct cufile_status cuFileWriteAsync(void *handle, char *base, size_t *size,
                                               off_t *file_offset, off_t *buffer_offset,
                                               ssize_t *result, void *stream);
EXPORTED struct cufile_status cuFileBatchIOSetUp(void **handle, unsigned capacity);
EXPORTED struct cufile_status cuFileBatchIOSubmit(void *handle, unsigned count,
                                                  struct cufile_batch_entry *entries,
                                                  unsigned flags);
EXPORTED struct cufile_status cuFileBatchIOGetStatus(void *handle, unsigned least, unsigned *count,
                                                     struct cufile_batch_outcome *outcomes,
                                                     struct timespec *timeout);
EXPORTED struct cufile_status cuFileBatchIOCancel(void *handle);
EXPORTED void cuFileBatchIODestroy(void *handle);

/* clang-format off */
#define CUFILE_TRACED(X)                                                                           \
    X(cuFileDriverOpen) X(cuFileDriverClose) X(cuFileDriverClose_v2) X(cuFileHandleRegister)       \
    X(cuFileHandleDeregister) X(cuFileBufRegister) X(cuFileBufDeregister) X(cuFileRead)            \
    X(cuFileWrite) X(cuFileReadAsync) X(cuFileWriteAsync) X(cuFileBatchIOSetUp)                    \
    X(cuFileBatchIOSubmit) X(cuFileBatchIOGetStatus) X(cuFileBatchIOCancel) X(cuFileBatchIODestroy)
/* clang-format on */

#define CUFILE_INDEX(name) INDEX_##name,
enum cufile_function { CUFILE_TRACED(CUFILE_INDEX) CUFILE_FUNCTIONS };

/* libcufile's own function, or if it is not loaded one that fails. */
void *cufile_real(enum cufile_function function);
/* The symbol in a library that is loaded already and whose file's name starts so, or NULL. */
void *find_in_loaded(const char *file_prefix, const char *name);

static inline void cufile_leave_scope(const char *unused)
{
    (void)unused;
    cufile_leave();
}

/* Calls libcufile, and leaves what it does meanwhile out of the trace. */
#define CUFILE_CALL(name, ...)                                                                     \
    __extension__({                                                                                \
        cufile_enter();                                                                            \
        __attribute__((cleanup(cufile_leave_scope), unused)) const char scope = 0;                 \
        ((__typeof__(&(name)))cufile_real(INDEX_##name))(__VA_ARGS__);                             \
    })

/* A transfer that has yet to start. */
struct trace_event cufile_transfer(enum trace_op op, enum trace_api api, const void *handle,
                                   const char *base, size_t size, off_t file_offset,
                                   off_t buffer_offset);
/* The GPU that holds the memory, or TRACE_NO_GPU. */
int8_t gpu_of(const void *address);
