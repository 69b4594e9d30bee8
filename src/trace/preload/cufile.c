/* libcufile's handles, buffers, synchronous calls and streams. */
#include "trace/preload/cufile.h"

#include "trace/preload/registry.h"

#include <errno.h>

static struct registry files; /* by handle */
/* By base: the size, above a byte that holds 1 + the GPU. */
static struct registry buffers;

struct cufile_status cuFileDriverOpen(void)
{
    return CUFILE_CALL(cuFileDriverOpen, );
}

struct cufile_status cuFileDriverClose(void)
{
    return CUFILE_CALL(cuFileDriverClose, );
}

struct cufile_status cuFileDriverClose_v2(void)
{
    return CUFILE_CALL(cuFileDriverClose_v2, );
}

/* Only a failure is an event: the file's open is one already. */
struct cufile_status cuFileHandleRegister(void **handle, struct cufile_description *description)
{
    const uint64_t start_ns = time_ns();
    const struct cufile_status status = CUFILE_CALL(cuFileHandleRegister, handle, description);
    if (!is_recorded(CALLER))
        return status;
    struct trace_event event = call_ended(TRACE_OPEN, TRACE_CUFILE, start_ns, -status.code);
    if (!description || description->type != CUFILE_HANDLE_IS_FD ||
        !descriptor_file(description->fd, &event.file))
        event.file = record_name("(not a file)");
    if (status.code)
        record_event(&event);
    else
        registry_put(&files, *handle, event.file);
    return status;
}

void cuFileHandleDeregister(void *handle)
{
    registry_remove(&files, handle);
    CUFILE_CALL(cuFileHandleDeregister, handle);
}

static int8_t registered_gpu(uint64_t buffer)
{
    return (int8_t)((int)(buffer & UINT8_MAX) - 1);
}

struct cufile_status cuFileBufRegister(const void *base, size_t size, int flags)
{
    const uint64_t start_ns = time_ns();
    const struct cufile_status status = CUFILE_CALL(cuFileBufRegister, base, size, flags);
    if (!is_recorded(CALLER))
        return status;
    struct trace_event event = call_ended(TRACE_REGISTER, TRACE_CUFILE, start_ns, -status.code);
    event.size_bytes = size;
    event.gpu = gpu_of(base);
    event.buffer_unaligned = is_unaligned(base);
    if (!status.code)
        registry_put(&buffers, base, size << CHAR_BIT | (uint8_t)(event.gpu + 1));
    record_event(&event);
    return status;
}

struct cufile_status cuFileBufDeregister(const void *base)
{
    const uint64_t buffer = registry_get(&buffers, base, 0);
    registry_remove(&buffers, base);
    const uint64_t start_ns = time_ns();
    const struct cufile_status status = CUFILE_CALL(cuFileBufDeregister, base);
    if (!is_recorded(CALLER))
        return status;
    struct trace_event event = call_ended(TRACE_DEREGISTER, TRACE_CUFILE, start_ns, -status.code);
    event.size_bytes = buffer >> CHAR_BIT;
    event.gpu = registered_gpu(buffer);
    record_event(&event);
    return status;
}

struct trace_event cufile_transfer(enum trace_op op, enum trace_api api, const void *handle,
                                   const char *base, size_t size, off_t file_offset,
                                   off_t buffer_offset)
{
    const uint64_t buffer = registry_get(&buffers, base, 0);
    return (struct trace_event){
        .offset_bytes = (uint64_t)file_offset,
        .size_bytes = size,
        .file = (uint32_t)registry_get(&files, handle, TRACE_NO_FILE),
        .gpu = (int8_t)(buffer ? registered_gpu(buffer) : gpu_of(base)),
        .op = (uint8_t)op,
        .api = (uint8_t)api,
        .buffer_unaligned = is_unaligned(base + buffer_offset),
    };
}

#define SYNCHRONOUS(name, op)                                                                      \
    ssize_t name(void *handle, char *base, size_t size, off_t file_offset, off_t buffer_offset)    \
    {                                                                                              \
        if (!is_recorded(CALLER))                                                                  \
            return CUFILE_CALL(name, handle, base, size, file_offset, buffer_offset);              \
        struct trace_event event =                                                                 \
            cufile_transfer(op, TRACE_CUFILE, handle, base, size, file_offset, buffer_offset);     \
        event.start_ns = time_ns();                                                                \
        const ssize_t result = CUFILE_CALL(name, handle, base, size, file_offset, buffer_offset);  \
        event.duration_ns = time_ns() - event.start_ns;                                            \
        event.result = result == -1 && errno ? -errno : result;                                    \
        record_event(&event);                                                                      \
        return result;                                                                             \
    }

SYNCHRONOUS(cuFileRead, TRACE_READ)
SYNCHRONOUS(cuFileWrite, TRACE_WRITE)

/* Only the submission is seen. To learn the end, a callback would have to be put in the stream,
 * which holds up the program's own work there. */
#define ON_STREAM(name, op)                                                                        \
    struct cufile_status name(void *handle, char *base, size_t *size, off_t *file_offset,          \
                              off_t *buffer_offset, ssize_t *result, void *stream)                 \
    {                                                                                              \
        if (!is_recorded(CALLER) || !size || !file_offset || !buffer_offset)                       \
            return CUFILE_CALL(name, handle, base, size, file_offset, buffer_offset, result,       \
                               stream);                                                            \
        struct trace_event event = cufile_transfer(op, TRACE_CUFILE_STREAM, handle, base, *size,   \
                                                   *file_offset, *buffer_offset);                  \
        event.start_ns = time_ns();                                                                \
        const struct cufile_status status =                                                        \
            CUFILE_CALL(name, handle, base, size, file_offset, buffer_offset, result, stream);     \
        event.duration_ns = TRACE_UNTIMED;                                                         \
        event.result = status.code ? -status.code : (int64_t)event.size_bytes;                     \
        record_event(&event);                                                                      \
        return status;                                                                             \
    }

ON_STREAM(cuFileReadAsync, TRACE_READ)
ON_STREAM(cuFileWriteAsync, TRACE_WRITE)
