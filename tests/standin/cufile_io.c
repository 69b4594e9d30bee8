/* Moving the bytes: synchronous calls and streams. */
#include "cufile_inside.h"

#include <errno.h>
#include <unistd.h>

bool request_is_aligned(const struct request *request)
{
    return ((uintptr_t)request->base | (uintptr_t)request->buffer_offset |
            (uintptr_t)request->file_offset | request->size_bytes) %
               DIRECT_ALIGN_BYTES ==
           0;
}

/* Under STANDIN_SHORT a request moves about half, and stays as aligned as it was. */
static size_t size_to_move(const struct request *request)
{
    const size_t half_bytes = request->size_bytes / 2 / DIRECT_ALIGN_BYTES * DIRECT_ALIGN_BYTES;
    return half_bytes && setting("SHORT", 0) ? half_bytes : request->size_bytes;
}

static ssize_t read_or_write(const struct request *request, uint8_t *bytes, size_t size_bytes)
{
    const int fd = request_is_aligned(request) ? request->handle->fd : request->handle->buffered_fd;
    const ssize_t count = request->write ? pwrite(fd, bytes, size_bytes, request->file_offset)
                                         : pread(fd, bytes, size_bytes, request->file_offset);
    return count < 0 ? -errno : count;
}

ssize_t request_move(const struct request *request, enum route route, bool in_batch)
{
    const enum fate fate = standin_begin_transfer(request->size_bytes);
    if (fate == FATE_FAILED) {
        const ssize_t code = (ssize_t)setting("FAIL_CODE", EIO);
        if (code)
            log_line("ERROR", "cufio:3012 IO failed at offset %jd, error %zd",
                     (intmax_t)request->file_offset, -code);
        return -code;
    }
    const size_t size_bytes = size_to_move(request);
    const struct place place =
        standin_locate(request->base + request->buffer_offset, size_bytes, "a cuFile request");
    if (place.kind == PLACE_INVALID)
        return -CU_FILE_CUDA_POINTER_RANGE_ERROR;
    if (fate == FATE_CORRUPTED && request->write)
        corrupt(place.bytes, size_bytes);
    const ssize_t count = fate == FATE_DROPPED ? (ssize_t)size_bytes
                                               : read_or_write(request, place.bytes, size_bytes);
    /* This spoils what was read, or mends the source of what was written. */
    if (fate == FATE_CORRUPTED)
        corrupt(place.bytes, size_bytes);
    if (count >= 0)
        stats_count_request(request, place.context, route, in_batch, (size_t)count);
    return count;
}

static ssize_t move_now(struct request request, const char *call)
{
    const CUfileOpError status = request_begin(&request, call);
    if (status != CU_FILE_SUCCESS)
        return -(ssize_t)status;
    const ssize_t count = request_move(&request, route_next(&request, false), false);
    request_end(&request);
    if (count >= 0 || -count > CUFILEOP_BASE_ERR)
        return count;
    errno = (int)-count;
    return -1;
}

ssize_t cuFileRead(CUfileHandle_t fh, void *bufPtr_base, size_t size, off_t file_offset,
                   off_t bufPtr_offset)
{
    return move_now(
        (struct request){fh, false, bufPtr_base, size, file_offset, bufPtr_offset, false},
        __func__);
}

ssize_t cuFileWrite(CUfileHandle_t fh, const void *bufPtr_base, size_t size, off_t file_offset,
                    off_t bufPtr_offset)
{
    return move_now(
        (struct request){fh, true, (uint8_t *)bufPtr_base, size, file_offset, bufPtr_offset, false},
        __func__);
}

struct stream_request {
    struct request submitted;
    unsigned flags;
    size_t *size_bytes;
    off_t *file_offset, *buffer_offset;
    ssize_t *result;
};

/* What the stream's flags do not fix is read only now. */
static CUresult run_stream_request(const void *argument)
{
    const struct stream_request *queued = argument;
    struct request request = queued->submitted;
    if (!(queued->flags & CU_FILE_STREAM_FIXED_BUF_OFFSET))
        request.buffer_offset = *queued->buffer_offset;
    if (!(queued->flags & CU_FILE_STREAM_FIXED_FILE_OFFSET))
        request.file_offset = *queued->file_offset;
    if (!(queued->flags & CU_FILE_STREAM_FIXED_FILE_SIZE))
        request.size_bytes = *queued->size_bytes;
    ssize_t count = -CU_FILE_INVALID_VALUE;
    if (request.size_bytes > queued->submitted.size_bytes)
        breach("a stream request grew after it was submitted");
    else if (queued->flags & CU_FILE_STREAM_PAGE_ALIGNED_INPUTS && !request_is_aligned(&request))
        breach("an unaligned request on a stream that was registered as aligned");
    else
        count = request_move(&request, route_next(&request, false), false);
    request_end(&request);
    atomic_store_explicit((_Atomic ssize_t *)queued->result, count, memory_order_release);
    return CUDA_SUCCESS;
}

static CUfileOpError check_stream_request(const struct stream_request *queued, const char *call)
{
    if (!config()->flags[CUFILE_PARAM_EXECUTION_PARALLEL_IO] ||
        config()->sizes[CUFILE_PARAM_EXECUTION_MAX_IO_THREADS] == 0)
        return CU_FILE_ASYNC_NOT_SUPPORTED;
    if (*queued->result != 0)
        breach("%s with a result that is not zero", call);
    else if (queued->submitted.write &&
             standin_locate(queued->result, sizeof *queued->result, call).kind != PLACE_PINNED)
        breach("%s with a result that is not in pinned memory", call);
    else
        return request_begin(&queued->submitted, call);
    return CU_FILE_INVALID_VALUE;
}

static CUfileError_t from_cuda(CUresult result)
{
    return (CUfileError_t){result ? CU_FILE_CUDA_DRIVER_ERROR : CU_FILE_SUCCESS, result};
}

static CUfileError_t move_later(struct stream_request queued, CUstream stream, const char *call)
{
    queued.submitted.on_stream = true;
    queued.submitted.size_bytes = *queued.size_bytes;
    queued.submitted.file_offset = *queued.file_offset;
    queued.submitted.buffer_offset = *queued.buffer_offset;
    if (stream && standin_stream_flags(stream) != STREAM_UNREGISTERED)
        queued.flags = (unsigned)standin_stream_flags(stream);
    const CUfileOpError status = check_stream_request(&queued, call);
    if (status != CU_FILE_SUCCESS)
        return STATUS(status);
    const CUresult result =
        standin_enqueue(stream, run_stream_request, &queued, sizeof queued, call);
    return from_cuda(result == CUDA_SUCCESS && !stream ? cuStreamSynchronize(NULL) : result);
}

/* NOLINTBEGIN(readability-non-const-parameter): the prototypes are cufile.h's */
CUfileError_t cuFileReadAsync(CUfileHandle_t fh, void *bufPtr_base, size_t *size_p,
                              off_t *file_offset_p, off_t *bufPtr_offset_p, ssize_t *bytes_read_p,
                              CUstream stream)
{
    const struct request request = {.handle = fh, .base = bufPtr_base};
    return move_later(
        (struct stream_request){request, 0, size_p, file_offset_p, bufPtr_offset_p, bytes_read_p},
        stream, __func__);
}

CUfileError_t cuFileWriteAsync(CUfileHandle_t fh, void *bufPtr_base, size_t *size_p,
                               off_t *file_offset_p, off_t *bufPtr_offset_p,
                               ssize_t *bytes_written_p, CUstream stream)
{
    const struct request request = {.handle = fh, .write = true, .base = bufPtr_base};
    return move_later((struct stream_request){request, 0, size_p, file_offset_p, bufPtr_offset_p,
                                              bytes_written_p},
                      stream, __func__);
}
/* NOLINTEND(readability-non-const-parameter) */

CUfileError_t cuFileStreamRegister(CUstream stream, unsigned flags)
{
    if (!stream || flags > 0xf || standin_stream_flags(stream) != STREAM_UNREGISTERED) {
        breach("%s of a null or registered stream, or with unknown flags", __func__);
        return STATUS(CU_FILE_INVALID_VALUE);
    }
    const CUresult result = cuStreamSynchronize(stream);
    if (result == CUDA_SUCCESS)
        standin_set_stream_flags(stream, (int)flags);
    return from_cuda(result);
}

CUfileError_t cuFileStreamDeregister(CUstream stream)
{
    if (!stream || standin_stream_flags(stream) == STREAM_UNREGISTERED) {
        breach("%s of a stream that is not registered", __func__);
        return STATUS(CU_FILE_INVALID_VALUE);
    }
    standin_set_stream_flags(stream, STREAM_UNREGISTERED);
    return from_cuda(cuStreamSynchronize(stream));
}
