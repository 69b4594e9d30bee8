/*
 * The module's own counters are the whole machine's, and are off until root turns them on.
 * libcufile reaches the module only by ioctl, so gpuio defines that function, which takes the place
 * of libc's for every library in the process. The numbers and the structures are the module's
 * interface, as its source gives them in nvfs-core.h.
 */
#include "gpu/nvidia_fs.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/ioctl.h>

#define REQUEST_READ _IOW('t', 2, int)
#define REQUEST_WRITE _IOW('t', 4, int)
#define REQUEST_BATCH _IOW('t', 8, int)

struct module_io {
    uint64_t shadow_address, file_offset, size_bytes;
    uint8_t between[52];
    uint8_t flags; /* bits 4 to 6 hold the operation of a batch entry: 0 reads, 1 writes */
    uint8_t padding[3];
};

struct module_batch {
    uint64_t id, count;
    const struct module_io *entries;
};

static struct nvidia_fs_bytes *counted;

void nvidia_fs_count_into(struct nvidia_fs_bytes *bytes)
{
    counted = bytes;
}

struct sizes {
    uint64_t read_bytes, write_bytes;
};

static struct sizes sizes_of(uint32_t request, const void *argument)
{
    const struct module_io *io = argument;
    const struct module_batch *batch = argument;
    struct sizes sizes = {request == REQUEST_READ ? io->size_bytes : 0,
                          request == REQUEST_WRITE ? io->size_bytes : 0};
    for (uint64_t i = 0; request == REQUEST_BATCH && i < batch->count; i++)
        *(batch->entries[i].flags >> 4 & 7 ? &sizes.write_bytes : &sizes.read_bytes) +=
            batch->entries[i].size_bytes;
    return sizes;
}

static void add(uint64_t read_bytes, uint64_t write_bytes)
{
    if (read_bytes)
        counted->read += read_bytes;
    if (write_bytes)
        counted->written += write_bytes;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's prototype */
int ioctl(int fd, unsigned long request, ...)
{
    static int (*_Atomic found)(int, unsigned long, ...);
    if (!found)
        found = (int (*)(int, unsigned long, ...))dlsym(RTLD_NEXT, "ioctl");
    int (*const next)(int, unsigned long, ...) = found; /* gcc calls `found` with a plain load */
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);

    const struct sizes sizes = counted ? sizes_of((uint32_t)request, argument) : (struct sizes){0};
    add(sizes.read_bytes, sizes.write_bytes);
    const int result = next(fd, request, argument);
    if (result < 0) /* cuFile may then move them through host memory */
        add(-sizes.read_bytes, -sizes.write_bytes);
    return result;
}
