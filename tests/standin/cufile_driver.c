/* The driver, its log, and what is registered with it: files and buffers. */
#include "cufile_inside.h"

#include "base/arith.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

struct buffer {
    struct buffer *next;
    const uint8_t *base;
    size_t size_bytes;
    CUcontext context; /* NULL for host memory */
    bool on_stream;    /* a stream request is using it */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_open;
static struct handle *handles;
static struct buffer *buffers;

void log_line(const char *level, const char *format, ...)
{
    const char *path = getenv("CUFILE_LOGFILE_PATH");
    FILE *log = fopen(path ? path : "cufile.log", "ae");
    if (!log)
        return;
    struct timespec now;
    struct tm date;
    char stamp[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(stamp, sizeof stamp, "%d-%m-%Y %H:%M:%S", gmtime_r(&now.tv_sec, &date));
    fprintf(log, " %s:%ld [pid=%d tid=%d] %s  ", stamp, now.tv_nsec / 1000000, getpid(), gettid(),
            level);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(log, format, arguments);
    va_end(arguments);
    fputc('\n', log);
    fclose(log);
}

static void shut_down(void)
{
    if (setting("CRASH_AT_EXIT", 0))
        crash();
    if (setting("HANG_AT_EXIT", 0))
        hang("shutting down");
}

static CUfileOpError open_driver(void)
{
    const bool compat = route_is_always_compat();
    if (setting("CLOSE_STDIN", 0))
        close(STDIN_FILENO);
    if (cuInit(0) != CUDA_SUCCESS)
        return CU_FILE_CUDA_DRIVER_ERROR;
    if (library_version() >= 1150 &&
        config()->sizes[CUFILE_PARAM_PROPERTIES_PER_BUFFER_CACHE_SIZE_KB] >
            MAX(config()->sizes[CUFILE_PARAM_PROPERTIES_MAX_DIRECT_IO_SIZE_KB], 1024))
        return (CUfileOpError)-EINVAL;
    if (compat && !config()->flags[CUFILE_PARAM_PROPERTIES_ALLOW_COMPAT_MODE]) {
        log_line("ERROR", "cufio-drv:727 nvidia-fs.ko driver not loaded");
        return CU_FILE_DRIVER_NOT_INITIALIZED;
    }
    log_line("NOTICE", "cufio-drv:830 %s", compat ? "running in compatible mode" : "driver open");
    atexit(shut_down);
    if (!compat)
        module_open();
    stats_open();
    is_open = true;
    return CU_FILE_SUCCESS;
}

CUfileOpError driver_ensure_open(void)
{
    pthread_mutex_lock(&lock);
    const CUfileOpError status = is_open ? CU_FILE_SUCCESS : open_driver();
    pthread_mutex_unlock(&lock);
    return status;
}

bool driver_is_open(void)
{
    return is_open;
}

CUfileError_t cuFileDriverOpen(void)
{
    return STATUS(driver_ensure_open());
}

CUfileError_t cuFileDriverClose(void)
{
    shut_down();
    stats_close();
    return STATUS(atomic_exchange(&is_open, false) ? CU_FILE_SUCCESS
                                                   : CU_FILE_DRIVER_NOT_INITIALIZED);
}

static CUfileError_t get_version(int *version)
{
    *version = library_version();
    return STATUS(CU_FILE_SUCCESS);
}
SINCE(1080, cuFileGetVersion, get_version);

static bool lacks_udev_data(int fd)
{
    static atomic_ullong calls;
    if (++calls != setting("NO_UDEV_AT", 0) && !setting("NO_UDEV", 0))
        return false;
    log_line("ERROR", "cufio-udev:67 udev property not found: ID_FS_USAGE vda");
    log_line("ERROR", "cufio-fs:742 error getting volume attributes error for device");
    log_line("ERROR", "cufio:1204 cuFileHandleRegister error, fd: %d", fd);
    return true;
}

static CUfileOpError add_handle(CUfileHandle_t *handle, int fd, int access)
{
    for (const struct handle *other = handles; other; other = other->next) {
        if (other->fd == fd) {
            breach("cuFileHandleRegister of fd %d, which is registered already", fd);
            return CU_FILE_HANDLE_ALREADY_REGISTERED;
        }
    }
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    const int buffered_fd = open(path, access | O_CLOEXEC);
    if (buffered_fd < 0)
        return CU_FILE_GETNEWFD_FAILED;
    struct handle *added = malloc(sizeof *added);
    *added = (struct handle){.next = handles, .fd = fd, .buffered_fd = buffered_fd};
    *handle = handles = added;
    return CU_FILE_SUCCESS;
}

CUfileError_t cuFileHandleRegister(CUfileHandle_t *fh, CUfileDescr_t *descr)
{
    CUfileOpError status = driver_ensure_open();
    if (status != CU_FILE_SUCCESS)
        return STATUS(status);
    const int flags = fcntl(descr->handle.fd, F_GETFL);
    if (descr->type != CU_FILE_HANDLE_TYPE_OPAQUE_FD || descr->fs_ops || flags < 0 ||
        flags & (O_APPEND | O_NONBLOCK | O_DIRECTORY | O_NOFOLLOW | O_NOATIME)) {
        breach("%s of a bad descriptor, or one with a flag that cuFile refuses", __func__);
        return STATUS(CU_FILE_INVALID_FILE_OPEN_FLAG);
    }
    if (setting("NO_DATA_MODE", 0))
        log_line("ERROR", "cufio-fs:79 mount option not found in mount table data device: vda");
    if (lacks_udev_data(descr->handle.fd))
        return STATUS(CU_FILE_HANDLE_NOT_REGISTERED);
    pthread_mutex_lock(&lock);
    status = add_handle(fh, descr->handle.fd, flags & O_ACCMODE);
    pthread_mutex_unlock(&lock);
    return STATUS(status);
}

/* This and find_buffer give the list's last link if there is none. Hold the lock. */
static struct handle **find_handle(const struct handle *handle)
{
    struct handle **link = &handles;
    while (*link && *link != handle)
        link = &(*link)->next;
    return link;
}

static struct buffer **find_buffer(const void *address)
{
    struct buffer **link = &buffers;
    while (*link && (uintptr_t)address - (uintptr_t)(*link)->base >= (*link)->size_bytes)
        link = &(*link)->next;
    return link;
}

void cuFileHandleDeregister(CUfileHandle_t fh)
{
    pthread_mutex_lock(&lock);
    struct handle **link = find_handle(fh);
    struct handle *handle = *link;
    if (handle && handle->requests == 0) {
        *link = handle->next;
        close(handle->buffered_fd);
        free(handle);
    } else {
        breach("%s of a handle that is unknown, or has requests in flight", __func__);
    }
    pthread_mutex_unlock(&lock);
}

static bool fits_in_bar1(const struct buffer *wanted)
{
    uint64_t total_bytes = wanted->size_bytes;
    for (const struct buffer *buffer = buffers; buffer; buffer = buffer->next)
        total_bytes += buffer->context == wanted->context ? buffer->size_bytes : 0;
    if (total_bytes >> 10 >
            config()->sizes[CUFILE_PARAM_PROPERTIES_MAX_DEVICE_PINNED_MEM_SIZE_KB] &&
        !route_is_always_compat()) {
        log_line("ERROR", "0:1095 Inc-bar-usage failed: total_usage_kb %zu", total_bytes >> 10);
        return false;
    }
    if (total_bytes <= setting("PINNABLE_MIB", fake_gpu_bar1_bytes() >> 20) << 20)
        return true;
    log_line("ERROR", "0:1072 nvidia-fs MAP ioctl failed : ioctl_return: -22 ioctl_ret: -1");
    log_line("ERROR", "cufio-obj:112 map failed, no space left in BAR1, size %zu",
             wanted->size_bytes);
    return false;
}

/* nvidia-fs cannot pin the memory of a GPU without GPUDirect. */
static bool can_be_mapped(const struct buffer *buffer)
{
    int supported = 0;
    cuDeviceGetAttribute(&supported, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED,
                         buffer->context->ordinal);
    if (supported || route_is_always_compat())
        return fits_in_bar1(buffer);
    log_line("ERROR", "0:1072 nvidia-fs MAP ioctl failed : ioctl_return: -22 ioctl_ret: -1");
    return false;
}

static CUfileOpError add_buffer(struct buffer buffer)
{
    struct buffer **link = find_buffer(buffer.base);
    if (*link) {
        breach("cuFileBufRegister of memory that is registered already");
        return CU_FILE_MEMORY_ALREADY_REGISTERED;
    }
    if (buffer.context && !can_be_mapped(&buffer))
        return CU_FILE_GPU_MEMORY_PINNING_FAILED;
    *link = malloc(sizeof **link);
    **link = buffer;
    standin_hold_memory(buffer.base, 1);
    return CU_FILE_SUCCESS;
}

static CUfileOpError check_place(struct place place, const char *call)
{
    if (place.kind == PLACE_INVALID)
        return CU_FILE_CUDA_POINTER_RANGE_ERROR;
    if (place.kind != PLACE_DEVICE || place.context == standin_current_context(call))
        return CU_FILE_SUCCESS;
    breach("%s on memory that is not the current context's", call);
    return CU_FILE_CUDA_CONTEXT_MISMATCH;
}

CUfileError_t cuFileBufRegister(const void *bufPtr_base, size_t length, int flags)
{
    if (flags || length == 0) {
        breach("%s needs a length, and no flags", __func__);
        return STATUS(CU_FILE_INVALID_VALUE);
    }
    const struct place place = standin_locate(bufPtr_base, length, __func__);
    CUfileOpError status = check_place(place, __func__);
    if (status == CU_FILE_SUCCESS)
        status = driver_ensure_open();
    if (status != CU_FILE_SUCCESS)
        return STATUS(status);
    pthread_mutex_lock(&lock);
    status = add_buffer(
        (struct buffer){.base = bufPtr_base, .size_bytes = length, .context = place.context});
    pthread_mutex_unlock(&lock);
    return STATUS(status);
}

CUfileError_t cuFileBufDeregister(const void *bufPtr_base)
{
    pthread_mutex_lock(&lock);
    struct buffer **link = find_buffer(bufPtr_base);
    struct buffer *buffer = *link;
    const bool known = buffer && buffer->base == bufPtr_base;
    if (known) {
        *link = buffer->next;
        free(buffer);
        standin_hold_memory(bufPtr_base, -1);
    }
    pthread_mutex_unlock(&lock);
    if (!known)
        breach("%s of memory that is not registered", __func__);
    return STATUS(known ? CU_FILE_SUCCESS : CU_FILE_MEMORY_NOT_REGISTERED);
}

bool request_is_registered(const struct request *request)
{
    pthread_mutex_lock(&lock);
    const bool found = *find_buffer(request->base) != NULL;
    pthread_mutex_unlock(&lock);
    return found;
}

/* Hold the lock. */
static const char *request_problem(const struct request *request)
{
    const struct buffer *buffer = *find_buffer(request->base);
    if (!is_open || !*find_handle(request->handle))
        return "a handle that is not registered";
    if (request->file_offset < 0 || request->buffer_offset < 0)
        return "a negative offset";
    if (!buffer)
        return request->buffer_offset ? "an offset into an unregistered buffer" : NULL;
    if (buffer->base != request->base)
        return "a pointer into a registered buffer, in place of its base and an offset";
    if ((size_t)request->buffer_offset + request->size_bytes > buffer->size_bytes)
        return "a range beyond the registered buffer";
    return NULL;
}

CUfileOpError request_begin(const struct request *request, const char *call)
{
    const CUfileOpError status = check_place(
        standin_locate(request->base + request->buffer_offset, request->size_bytes, call), call);
    if (status != CU_FILE_SUCCESS)
        return status;
    pthread_mutex_lock(&lock);
    const char *problem = request_problem(request);
    struct buffer *buffer = request->on_stream ? *find_buffer(request->base) : NULL;
    if (buffer && buffer->on_stream)
        problem = "a registration that another stream is using, which mixes up their data";
    if (buffer && !problem)
        buffer->on_stream = true;
    if (problem)
        breach("%s with %s", call, problem);
    else
        request->handle->requests++;
    pthread_mutex_unlock(&lock);
    return problem ? CU_FILE_INVALID_VALUE : CU_FILE_SUCCESS;
}

void request_end(const struct request *request)
{
    pthread_mutex_lock(&lock);
    struct buffer *buffer = request->on_stream ? *find_buffer(request->base) : NULL;
    if (buffer)
        buffer->on_stream = false;
    pthread_mutex_unlock(&lock);
    request->handle->requests--;
}
