/*
 * The locks are byte ranges of the file's folder, a byte for each name and use. So a million files
 * cost one descriptor, a file can be locked before it exists, and no lock file is left behind.
 *
 * A folder opens only for reading, so all locks are shared ones: a process sets its own, and then
 * asks the kernel whether another has any that conflict. Locks of an open file description have no
 * PID, so the holder of a range also locks a byte that spells the range's start and its PID.
 */
#include "dataset/file_locks.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/pattern_word.h"
#include "target/target.h"
#include "trace/place.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* Each use has a region of names, and after it a region of PIDs. */
#define REGION_BYTES (INT64_C(1) << 60)
#define NUMBER_LIMIT (INT64_C(1) << 20)
#define PID_LIMIT (INT64_C(1) << 22) /* the kernel's PID_MAX_LIMIT */
enum { ATTEMPTS = 20, BACKOFF_LIMIT_US = 5000 };

struct locked_file {
    off_t byte;
    enum file_use use;
    const char *path;
};

struct locked_folder {
    int fd;
    struct locked_file *files;
    size_t count;
};

static off_t region_of(enum file_use use)
{
    return 2 * REGION_BYTES * use;
}

/* Names that differ only in their last number get adjacent bytes, and so share a range. */
static off_t byte_in_region(const char *name)
{
    size_t length = strlen(name), end = length;
    while (end > 0 && !isdigit((unsigned char)name[end - 1]))
        end--;
    size_t start = end;
    while (start > 0 && end - start < 6 && isdigit((unsigned char)name[start - 1]))
        start--;
    const uint64_t hash =
        trace_hash(trace_hash(0, name, start) + (end - start), name + end, length - end);
    const off_t number = start < end ? strtol(name + start, NULL, 10) : 0;
    return (off_t)(hash % (REGION_BYTES / NUMBER_LIMIT)) * NUMBER_LIMIT + number;
}

static off_t first_pid_byte(off_t range_start)
{
    const uint64_t hash = mix64((uint64_t)range_start);
    return (range_start / REGION_BYTES + 1) * REGION_BYTES +
           (off_t)(hash % (REGION_BYTES / PID_LIMIT)) * PID_LIMIT;
}

static void set_range(int fd, short type, off_t start, off_t length)
{
    fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = type, .l_start = start, .l_len = length});
}

/* Where a lock of another process in the range starts, or -1. */
static off_t find_other(int fd, off_t start, off_t length)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = start, .l_len = length};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_start : -1;
}

/* Half of the descriptors are left for the command's work. */
static bool has_descriptor_to_spare(const struct file_locks *locks)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && locks->folder_count < limit.rlim_cur / 2;
}

static struct locked_folder *open_folder(struct file_locks *locks, const char *path)
{
    if (!json_object_get(locks->folder_numbers, path)) {
        const int fd =
            has_descriptor_to_spare(locks) ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
        if (fd < 0)
            return NULL;
        json_object_set_new_nocheck(locks->folder_numbers, path, json_count(locks->folder_count));
        ARENA_PUSH(&locks->arena, locks->folders, locks->folder_count)->fd = fd;
    }
    return &locks->folders[json_integer_value(json_object_get(locks->folder_numbers, path))];
}

void file_locks_request(struct file_locks *locks, const char *path, enum file_use use)
{
    if (!locks->requested) {
        locks->requested = json_object();
        locks->folder_numbers = json_object();
    }
    const json_int_t uses = json_integer_value(json_object_get(locks->requested, path));
    if (uses & 1 << use)
        return;
    char *real = file_real_path(path);
    const char *slash = strrchr(real, '/');
    const off_t byte = region_of(use) + byte_in_region(slash ? slash + 1 : real);
    struct locked_folder *folder = open_folder(locks, dirname(real));
    free(real);
    if (!folder)
        return;
    json_object_set_new_nocheck(locks->requested, path, json_integer(uses | 1 << use));
    const struct locked_file file = {byte, use, arena_printf(&locks->arena, "%s", path)};
    *ARENA_PUSH(&locks->arena, folder->files, folder->count) = file;
}

static int by_byte(const void *a, const void *b)
{
    const struct locked_file *first = a, *second = b;
    return (first->byte > second->byte) - (first->byte < second->byte);
}

/* The length in bytes of the range that starts at file `*next`, which moves past it. */
static off_t take_range(const struct locked_folder *folder, size_t *next)
{
    const struct locked_file *files = folder->files;
    const off_t start = files[*next].byte;
    while (++*next < folder->count && files[*next].byte <= files[*next - 1].byte + 1)
        ;
    return files[*next - 1].byte + 1 - start;
}

static bool refuse(int fd, const struct locked_file *file, enum file_use other_use,
                   off_t other_start, struct error *error)
{
    static const char *const activities[] = {"reading it", "writing it", "laying it out"};
    const off_t first = first_pid_byte(other_start), pid_byte = find_other(fd, first, PID_LIMIT);
    error_set(error, STATUS_USAGE, "%s is in use: another gpuio", file->path);
    if (pid_byte >= first)
        error_append(error, ", process %jd,", (intmax_t)(pid_byte - first));
    error_append(error, " is %s; wait for that, or use other files", activities[other_use]);
    return false;
}

static bool check_range(int fd, const struct locked_file *files, size_t count, off_t length,
                        struct error *error)
{
    for (enum file_use other = FILE_USES; other-- > 0;) {
        const off_t shift = region_of(other) - region_of(files->use);
        const off_t found = other == USE_READ && files->use == USE_READ
                                ? -1
                                : find_other(fd, files->byte + shift, length);
        if (found < 0)
            continue;
        size_t i = 0;
        while (i + 1 < count && files[i].byte + shift < found)
            i++;
        return refuse(fd, &files[i], other, found, error);
    }
    return true;
}

bool file_locks_check(struct file_locks *locks, struct error *error)
{
    for (size_t i = 0; i < locks->folder_count; i++) {
        const struct locked_folder *folder = &locks->folders[i];
        qsort(folder->files, folder->count, sizeof *folder->files, by_byte);
        for (size_t next = 0; next < folder->count;) {
            const size_t first = next;
            const off_t length = take_range(folder, &next);
            if (!check_range(folder->fd, &folder->files[first], next - first, length, error))
                return false;
        }
    }
    return true;
}

static void hold(const struct locked_folder *folder)
{
    for (size_t next = 0; next < folder->count;) {
        const off_t start = folder->files[next].byte, length = take_range(folder, &next);
        set_range(folder->fd, F_RDLCK, first_pid_byte(start) + getpid(), 1);
        set_range(folder->fd, F_RDLCK, start, length);
    }
}

/* Two processes that start together may each see the other's locks. Both then let go and wait for
 * a random time, after which one is first. */
bool file_locks_take(struct file_locks *locks, struct error *error)
{
    struct error conflict;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        const bool is_free = file_locks_check(locks, &conflict);
        for (size_t i = 0; is_free && i < locks->folder_count; i++)
            hold(&locks->folders[i]);
        if (is_free && file_locks_check(locks, &conflict))
            return true;
        for (size_t i = 0; i < locks->folder_count; i++)
            set_range(locks->folders[i].fd, F_UNLCK, 0, 0);
        usleep((useconds_t)(clock_ns() % BACKOFF_LIMIT_US));
    }
    *error = conflict;
    return false;
}

void file_locks_end_layouts(struct file_locks *locks)
{
    for (size_t i = 0; i < locks->folder_count; i++) {
        struct locked_folder *folder = &locks->folders[i];
        size_t kept = 0;
        for (size_t j = 0; j < folder->count; j++)
            if (folder->files[j].use != USE_LAYOUT || !target_at(folder->files[j].path).exists)
                folder->files[kept++] = folder->files[j];
        if (kept == folder->count)
            continue;
        folder->count = kept;
        set_range(folder->fd, F_UNLCK, region_of(USE_LAYOUT), 2 * REGION_BYTES);
        hold(folder);
    }
}

void file_locks_free(struct file_locks *locks)
{
    for (size_t i = 0; i < locks->folder_count; i++)
        close(locks->folders[i].fd);
    json_decref(locks->folder_numbers);
    json_decref(locks->requested);
    arena_free(&locks->arena);
    *locks = (struct file_locks){0};
}

bool file_locks_remove(const struct target *target, const char *data_path, struct error *error)
{
    struct file_locks locks = {0};
    file_locks_request(&locks, data_path, USE_WRITE);
    const bool ok = file_locks_check(&locks, error) && file_locks_take(&locks, error) &&
                    (target->type->maker->remove(target->path) == 0 || errno == ENOENT ||
                     fail(error, STATUS_FAILED, "%s", strerror(errno)));
    if (!ok)
        error_prefix(error, "cannot remove %s", target->path);
    file_locks_free(&locks);
    return ok;
}
