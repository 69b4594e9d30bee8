#include "live/status_snapshot.h"

#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A change of a frame's meaning needs another name. */
#define SNAPSHOT_NAME "gpuio-frame-1"

void snapshot_publish(int *fd, const json_t *frame)
{
    char *text = json_dumps(frame, JSON_STYLE | JSON_COMPACT);
    const int next = text ? memfd_create(SNAPSHOT_NAME, MFD_CLOEXEC) : -1;
    const bool whole = next >= 0 && write(next, text, strlen(text)) == (ssize_t)strlen(text);
    free(text);
    if (whole && *fd < 0) {
        *fd = next;
        return;
    }
    if (whole)
        dup3(next, *fd, O_CLOEXEC);
    if (next >= 0)
        close(next);
}

static bool is_snapshot(int folder, const char *name)
{
    char target[64] = "";
    return readlinkat(folder, name, target, sizeof target - 1) > 0 &&
           starts_with(target, "/memfd:" SNAPSHOT_NAME " ");
}

/* The descriptor of a frame in the making is soon closed and used for some other file, which must
 * not be opened. So it is pinned first, and then looked at again. */
static json_t *read_frame(int folder, const char *name)
{
    const int pinned = openat(folder, name, O_PATH | O_CLOEXEC);
    if (pinned < 0)
        return NULL;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", pinned);
    json_t *frame = is_snapshot(AT_FDCWD, path) ? json_load_file(path, 0, NULL) : NULL;
    close(pinned);
    return frame;
}

json_t *snapshot_read(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *folder = opendir(path);
    if (!folder)
        return NULL;
    json_t *frame = NULL;
    for (const struct dirent *entry; !frame && (entry = readdir(folder));)
        if (is_snapshot(dirfd(folder), entry->d_name))
            frame = read_frame(dirfd(folder), entry->d_name);
    closedir(folder);
    return frame;
}
