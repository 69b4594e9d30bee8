/* A libcufile that moves nothing, so that scripts/trace-cost sees the tracer's cost alone. */
#include "trace/preload/cufile.h"

static struct cufile_batch_entry *submitted;
static const struct cufile_status success;

struct cufile_status cuFileHandleRegister(void **handle, struct cufile_description *description)
{
    *handle = description;
    return success;
}

struct cufile_status cuFileBufRegister(const void *base, size_t size, int flags)
{
    return success;
}

ssize_t cuFileRead(void *handle, char *base, size_t size, off_t file_offset, off_t buffer_offset)
{
    return (ssize_t)size;
}

struct cufile_status cuFileReadAsync(void *handle, char *base, size_t *size, off_t *file_offset,
                                     off_t *buffer_offset, ssize_t *result, void *stream)
{
    return success;
}

struct cufile_status cuFileBatchIOSetUp(void **handle, unsigned capacity)
{
    *handle = &submitted;
    return success;
}

struct cufile_status cuFileBatchIOSubmit(void *handle, unsigned count,
                                         struct cufile_batch_entry *entries, unsigned flags)
{
    submitted = entries;
    return success;
}

/* Out of order, as the real one. */
struct cufile_status cuFileBatchIOGetStatus(void *handle, unsigned least, unsigned *count,
                                            struct cufile_batch_outcome *outcomes,
                                            struct timespec *timeout)
{
    for (unsigned i = 0; i < *count; i++) {
        const struct cufile_batch_entry *entry = &submitted[i * 37 % *count];
        outcomes[i] = (struct cufile_batch_outcome){entry->cookie, CUFILE_ENTRY_COMPLETE,
                                                    (ssize_t)entry->size};
    }
    return success;
}
