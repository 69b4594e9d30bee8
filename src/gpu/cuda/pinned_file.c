#include "gpu/cuda/pinned_file.h"

#include "base/alloc.h"
#include "base/arith.h"
#include "base/clock.h"
#include "base/units.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOAD_STEP_BYTES (16 * MIB)

struct pinned_file {
    struct pin_key {
        uint64_t device, inode, start, size_bytes;
    } key;
    uint8_t *host;
    uint32_t users;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *all_pinned; /* a tree of tsearch */

static int compare_keys(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct pin_key));
}

static bool map_and_pin(struct pinned_file *file, int fd, counter_t *heartbeat, struct error *error)
{
    const size_t size_bytes = file->key.size_bytes;
    file->host = mmap(NULL, size_bytes, PROT_READ, MAP_SHARED, fd, (off_t)file->key.start);
    if (file->host == MAP_FAILED)
        return fail(error, STATUS_FAILED, "cannot map it: %s; use --engine bounce",
                    strerror(errno));
    /* Pinning would read it in too, but with no sign of life. */
    for (size_t at = 0; at < size_bytes; at += LOAD_STEP_BYTES) {
        madvise(file->host + at, MIN(LOAD_STEP_BYTES, size_bytes - at), MADV_POPULATE_READ);
        counter_add(heartbeat, 1);
    }
    const CUresult result = cuda.cuMemHostRegister(
        file->host, size_bytes,
        CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP | CU_MEMHOSTREGISTER_READ_ONLY);
    if (result == CUDA_SUCCESS)
        return true;
    munmap(file->host, size_bytes);
    const char *text = NULL;
    cuda.cuGetErrorString(result, &text);
    return fail(error, STATUS_FAILED,
                "the driver cannot pin %s of it: %s (CUDA error %d); %suse --engine bounce",
                format_bytes((double)size_bytes).text, text ? text : "unknown", result,
                result == CUDA_ERROR_NOT_SUPPORTED ? "" : "lower --size, or ");
}

static struct pinned_file *find_or_pin(struct pin_key key, int fd, struct pin_cost *cost,
                                       counter_t *heartbeat, struct error *error)
{
    struct pinned_file *const *found = tfind(&key, &all_pinned, compare_keys);
    if (found) {
        (*found)->users++;
        return *found;
    }
    struct pinned_file *file = xcalloc(1, sizeof *file);
    *file = (struct pinned_file){.key = key, .users = 1};
    const uint64_t start_ns = clock_ns();
    if (!map_and_pin(file, fd, heartbeat, error)) {
        free(file);
        return NULL;
    }
    cost->ns += clock_ns() - start_ns;
    cost->bytes += key.size_bytes;
    tsearch(file, &all_pinned, compare_keys);
    return file;
}

bool file_view_open(struct file_view *view, int fd, uint64_t start, uint64_t end,
                    struct pin_cost *cost, counter_t *heartbeat, struct error *error)
{
    struct stat info;
    const off_t file_bytes = lseek(fd, 0, SEEK_END); /* fstat does not tell a device's */
    if (file_bytes < 0 || fstat(fd, &info) != 0)
        return fail(error, STATUS_FAILED, "cannot find its size: %s", strerror(errno));
    const uint64_t page_bytes = (uint64_t)getpagesize();
    *view = (struct file_view){.start = start - start % page_bytes,
                               .end = MIN(end, (uint64_t)file_bytes)};
    if (view->end <= view->start)
        return true;
    const struct pin_key key = {info.st_dev, info.st_ino, view->start,
                                round_up(view->end - view->start, page_bytes)};
    pthread_mutex_lock(&lock);
    view->pinned = find_or_pin(key, fd, cost, heartbeat, error);
    pthread_mutex_unlock(&lock);
    CUdeviceptr address = 0;
    if (!view->pinned ||
        !cuda_check(cuda.cuMemHostGetDevicePointer(&address, view->pinned->host, 0),
                    "cuMemHostGetDevicePointer", error))
        return false;
    view->bytes = cuda_pointer(address);
    return true;
}

void file_view_close(struct file_view *view)
{
    struct pinned_file *file = view->pinned;
    *view = (struct file_view){0};
    pthread_mutex_lock(&lock);
    if (file && --file->users == 0) {
        tdelete(file, &all_pinned, compare_keys);
        cuda.cuMemHostUnregister(file->host);
        munmap(file->host, file->key.size_bytes);
        free(file);
    }
    pthread_mutex_unlock(&lock);
}
