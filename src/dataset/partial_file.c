#include "dataset/partial_file.h"

#include "target/datafile.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The byte lies past any data, since SMB enforces its locks. */
static const struct flock layout_lock = {.l_type = F_WRLCK, .l_start = INT64_MAX - 1, .l_len = 1};

static bool refuse_held(const char *path, struct error *error)
{
    return fail(error, STATUS_FAILED,
                "%s is in use: another gpuio, perhaps on another host, is laying it out", path);
}

bool partial_file_check_unheld(const char *path, struct error *error)
{
    const int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct flock lock = layout_lock;
    const bool held = fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    if (fd >= 0)
        close(fd);
    return !held || refuse_held(path, error);
}

static bool remove_leftover(const char *path, struct error *error)
{
    struct stat info;
    if (lstat(path, &info) != 0)
        return true;
    if (!(S_ISREG(info.st_mode) && (info.st_size == 0 || datafile_is_own(path))))
        return fail(error, STATUS_FAILED, "%s is in the way, and is not gpuio's; move it", path);
    return partial_file_check_unheld(path, error) &&
           (unlink(path) == 0 || errno == ENOENT ||
            fail(error, STATUS_FAILED, "cannot remove %s: %s", path, strerror(errno)));
}

int partial_file_create(struct partial_file *partial, bool holds, struct error *error)
{
    if (!remove_leftover(partial->path, error))
        return -1;
    const int fd = open(partial->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0) {
        if (errno == EEXIST)
            refuse_held(partial->path, error);
        else
            error_set(error, STATUS_FAILED, "cannot create %s: %s", partial->path, strerror(errno));
        return -1;
    }
    const bool is_locked = holds && fcntl(fd, F_OFD_SETLK, &layout_lock) == 0;
    partial->held_fd = is_locked ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    partial->identity = file_identify(partial->path);
    return fd;
}

bool partial_file_name(const struct partial_file *partial, const char *path, struct error *error)
{
    if (!file_has_identity(partial->path, partial->identity))
        return fail(error, STATUS_FAILED, "another process removed %s while gpuio was filling it",
                    partial->path);
    if (access(path, F_OK) == 0)
        return fail(error, STATUS_FAILED, "%s appeared while gpuio was laying it out, and is kept",
                    path);
    return rename(partial->path, path) == 0 ||
           fail(error, STATUS_FAILED, "cannot name %s: %s", path, strerror(errno));
}

void partial_file_end(const struct partial_file *partial)
{
    if (partial->held_fd >= 0)
        close(partial->held_fd);
    if (file_has_identity(partial->path, partial->identity))
        unlink(partial->path);
}
