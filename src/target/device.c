/* A block device as a target. */
#include "target/posix.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Only the type is asked for, which costs a network file system no call to its server. */
static bool is_device(const char *path)
{
    struct statx info;
    return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &info) == 0 &&
           S_ISBLK(info.stx_mode);
}

static bool stat_device(struct target *target, struct error *error)
{
    const int fd = open(target->path, O_RDONLY | O_CLOEXEC);
    target->exists = (fd >= 0 && ioctl(fd, BLKGETSIZE64, &target->size_bytes) == 0) ||
                     fail(error, STATUS_USAGE, "cannot open %s: %s", target->path, strerror(errno));
    if (fd >= 0)
        close(fd);
    return target->exists;
}

static bool check_access(const struct target *target, bool writes, const char *made_folder,
                         struct error *error)
{
    (void)made_folder;
    if (!posix_check_access(target, writes, error))
        return false;
    const int fd = open(target->path, O_RDONLY | O_CLOEXEC | (writes ? O_EXCL : 0));
    if (fd >= 0)
        return close(fd) == 0;
    return fail(error, STATUS_USAGE, "will not write to %s: %s", target->path,
                errno == EBUSY
                    ? "it is mounted or in use; write to a file on it, or release it first"
                    : strerror(errno));
}

const struct target_type device_type = {
    .noun = "block device",
    .claims = is_device,
    .stat = stat_device,
    .check_access = check_access,
    .is_visible = posix_is_visible,
    .direct_alignment = posix_direct_alignment,
    .io = &posix_io,
};
