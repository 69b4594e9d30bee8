/* What each descriptor is. The kernel is asked at its first use, so it does not matter whether it
 * was opened, duplicated, inherited or received; only its end must be seen. */
#include "trace/preload/preload.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

/* An entry is these flags above a file's number; 0 until the kernel was asked. */
#define KNOWN (UINT64_C(1) << 32)
#define STORAGE (UINT64_C(1) << 33)
#define APPENDS (UINT64_C(1) << 34)

enum { DESCRIPTOR_LIMIT = 1 << 20 };

static _Atomic uint64_t entries[DESCRIPTOR_LIMIT];
static _Atomic unsigned highest_known;

static bool is_storage(int fd)
{
    struct stat status;
    struct statfs filesystem;
    if (fstat(fd, &status) != 0)
        return false;
    if (!S_ISREG(status.st_mode))
        return S_ISBLK(status.st_mode);
    /* The kernel's own file systems have no blocks, which spares a real one the question: on a
     * network file system it is a round trip. */
    if (status.st_blocks > 0 || fstatfs(fd, &filesystem) != 0)
        return true;
    switch (filesystem.f_type) {
    case PROC_SUPER_MAGIC:
    case SYSFS_MAGIC:
    case CGROUP_SUPER_MAGIC:
    case CGROUP2_SUPER_MAGIC:
    case DEBUGFS_MAGIC:
    case TRACEFS_MAGIC:
    case SECURITYFS_MAGIC:
    case SELINUX_MAGIC:
    case NSFS_MAGIC:
    case ANON_INODE_FS_MAGIC:
        return false;
    default:
        return true;
    }
}

/* Returns the length, or 0. Without snprintf, which a signal handler may not call. */
static size_t path_of(int fd, char path[PATH_MAX])
{
    static const char folder[] = "/proc/self/fd/";
    char link[sizeof folder + 10] = "", *start = &link[sizeof link - 1];
    for (int rest = fd; rest > 0 || !*start; rest /= 10)
        *--start = (char)('0' + rest % 10);
    start = memcpy(start - (sizeof folder - 1), folder, sizeof folder - 1);
    const ssize_t length = readlink(fd == AT_FDCWD ? "/proc/self/cwd" : start, path, PATH_MAX - 1);
    path[length > 0 ? length : 0] = '\0';
    return length > 0 ? (size_t)length : 0;
}

static __attribute__((noinline)) uint64_t ask_kernel(int fd)
{
    const int saved_errno = errno;
    const long flags = syscall(SYS_fcntl, fd, F_GETFL);
    uint64_t entry = KNOWN;
    if (flags >= 0 && !(flags & O_PATH) && is_storage(fd)) {
        char path[PATH_MAX];
        entry |= STORAGE | (flags & O_APPEND ? APPENDS : 0) |
                 (path_of(fd, path) ? record_name(path) : TRACE_NO_FILE);
    }
    if (flags >= 0 && fd < DESCRIPTOR_LIMIT && owns_memory()) {
        raise_to(&highest_known, (unsigned)fd);
        entries[fd] = entry;
    }
    errno = saved_errno;
    return entry;
}

static uint64_t known_entry(int fd)
{
    return fd >= 0 && fd < DESCRIPTOR_LIMIT ? entries[fd] : 0;
}

static uint64_t entry_of(int fd)
{
    const uint64_t entry = known_entry(fd);
    return entry ? entry : ask_kernel(fd);
}

bool descriptor_file(int fd, uint32_t *file)
{
    const uint64_t entry = entry_of(fd);
    *file = (uint32_t)entry;
    return entry & STORAGE;
}

bool descriptor_known_file(int fd, uint32_t *file)
{
    return known_entry(fd) && descriptor_file(fd, file);
}

bool descriptor_appends(int fd)
{
    return known_entry(fd) & APPENDS;
}

/* fstat would have a network file system write the file back, or ask its server. */
uint64_t descriptor_size_bytes(int fd)
{
    const int saved_errno = errno;
    struct statx status;
    const long result =
        syscall(SYS_statx, fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_SIZE, &status);
    errno = saved_errno;
    return result == 0 ? status.stx_size : 0;
}

void descriptors_forget(unsigned first, unsigned last)
{
    positions_forget(first, last);
    for (unsigned fd = first; fd <= last && fd <= highest_known; fd++)
        if (entries[fd] && owns_memory())
            entries[fd] = 0;
}

static bool is_under(const char *path, const char *folder)
{
    return strncmp(path, folder, strlen(folder)) == 0;
}

bool path_file(int folder_fd, const char *path, uint32_t *file)
{
    char whole[PATH_MAX];
    const int saved_errno = errno;
    size_t length = path[0] == '/' ? 0 : path_of(folder_fd, whole);
    errno = saved_errno;
    if (length > 1 && length < sizeof whole - 1)
        whole[length++] = '/';
    const size_t added = strnlen(path, sizeof whole - 1 - length);
    memcpy(whole + length, path, added);
    whole[length + added] = '\0';
    if (is_under(whole, "/proc/") || is_under(whole, "/sys/") ||
        (is_under(whole, "/dev/") && !is_under(whole, "/dev/shm/")))
        return false;
    *file = record_name(whole);
    return true;
}
