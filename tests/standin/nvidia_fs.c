/*
 * Preloaded under the real libcufile, this plays the kernel: every file system is Lustre, which
 * needs no udev; a file under $GPUIO_SYSROOT takes the place of the machine's; and /dev/nvidia-fs*
 * moves the bytes of the stand-in GPU. libcufile takes the module for loaded if its files are in
 * that tree.
 */
#include "cuda_inside.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

enum { LUSTRE_MAGIC = 0x0bd00bd0, MAPPING_LIMIT = 4096 };
enum { MODULE_READ = 2, MODULE_MAP = 3, MODULE_WRITE = 4, MODULE_BATCH = 8 };

struct mapping {
    uint64_t size_bytes, pci, shadow_address, gpu_address, fence_address;
};

struct __attribute__((packed, aligned(8))) io {
    uint64_t shadow_address, file_offset, size_bytes, fence_value;
    int64_t result;
    uint8_t inode[20];
    uint64_t gpu_offset;
    uint32_t padding;
    int fd;
    uint8_t sync : 1, high_priority : 1, allow_reads : 1, use_keys : 1, operation : 3;
};

struct batch {
    uint64_t id, count;
    struct io *entries;
};

struct fence {
    _Atomic uint64_t value;
    int64_t result;
    int state;
};

static struct mapping mappings[MAPPING_LIMIT];
static atomic_uint mapping_count;

static const char *recorded(char path[PATH_MAX], const char *asked)
{
    snprintf(path, PATH_MAX, "%s%s", getenv("GPUIO_SYSROOT"), asked);
    return *asked == '/' && access(path, F_OK) == 0 ? path : asked;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's prototypes */
FILE *fopen(const char *asked, const char *mode)
{
    char path[PATH_MAX];
    return NEXT(fopen)(recorded(path, asked), mode);
}

FILE *fopen64(const char *asked, const char *mode)
{
    return fopen(asked, mode);
}

int open(const char *asked, int flags, ...)
{
    char path[PATH_MAX];
    va_list rest;
    va_start(rest, flags);
    const mode_t mode = va_arg(rest, mode_t);
    va_end(rest);
    return NEXT(open)(strstr(asked, "/dev/nvidia-fs") == asked ? "/dev/zero"
                                                               : recorded(path, asked),
                      flags, mode);
}

int fstatfs(int fd, struct statfs *status)
{
    const int result = NEXT(fstatfs)(fd, status);
    status->f_type = LUSTRE_MAGIC;
    return result;
}

int statfs(const char *path, struct statfs *status)
{
    const int result = NEXT(statfs)(path, status);
    status->f_type = LUSTRE_MAGIC;
    return result;
}

static void *reach(uint64_t address)
{
    __typeof__(&standin_locate) locate =
        dlsym(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), "standin_locate");
    return locate(as_pointer(address), 1, "nvidia-fs").bytes;
}

static void move(struct io *io, bool writes)
{
    const struct mapping *mapping = &mappings[mapping_count - 1];
    while (mapping->shadow_address != io->shadow_address)
        mapping--;
    void *bytes = reach(mapping->gpu_address + io->gpu_offset);
    const off_t offset = (off_t)io->file_offset;
    const ssize_t moved = writes ? pwrite(io->fd, bytes, io->size_bytes, offset)
                                 : pread(io->fd, bytes, io->size_bytes, offset);
    io->result = io->sync ? moved : 0;
    if (io->sync)
        return;
    struct fence *fence = reach(mapping->fence_address);
    fence->result = moved;
    fence->state = 0;
    fence->value = io->fence_value;
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    const unsigned long number = _IOC_NR(request);
    const struct batch *batch = argument;
    if (request != _IOW('t', number, int))
        return NEXT(ioctl)(fd, request, argument);
    if (number == MODULE_MAP)
        mappings[mapping_count++ % MAPPING_LIMIT] = *(struct mapping *)argument;
    if (number == MODULE_READ || number == MODULE_WRITE)
        move(argument, number == MODULE_WRITE);
    for (uint64_t i = 0; number == MODULE_BATCH && i < batch->count; i++)
        move(&batch->entries[i], batch->entries[i].operation);
    return 0;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
