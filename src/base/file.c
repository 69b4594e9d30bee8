#include "base/file.h"

#include "base/alloc.h"
#include "base/arith.h"
#include "base/output.h"
#include "base/text.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_BYTES (64 * KIB)
enum { LINK_LIMIT = 40 };

const char *file_input_path(const char *path)
{
    return strcmp(path, "-") == 0 ? "/dev/stdin" : path;
}

struct reading {
    int fd;
    bool squeezes_nuls;
    char *bytes;
    size_t used, room;
    uint64_t offset; /* in the file */
};

/* Of the `count` bytes that were just read. Returns how many remain. */
static size_t squeeze_nuls(struct reading *reading, size_t count)
{
    char *const start = reading->bytes + reading->used, *out = memchr(start, '\0', count);
    if (!out)
        return count;
    bool after_nul = false;
    for (const char *in = out; in < start + count; in++) {
        const char byte = *in;
        if (byte || !after_nul)
            *out++ = (char)(byte ? byte : ' ');
        after_nul = !byte;
    }
    const off_t here = after_nul ? lseek(reading->fd, 0, SEEK_CUR) : -1;
    if (here >= 0 && lseek(reading->fd, here, SEEK_DATA) < 0 && errno == ENXIO)
        lseek(reading->fd, 0, SEEK_END);
    return (size_t)(out - start);
}

/* Reads to the end, or to just past the limit. A failure sets errno. */
static bool read_within(struct reading *reading, size_t limit_bytes)
{
    for (ssize_t got = 1; got != 0 && reading->offset <= limit_bytes;) {
        if (reading->room - reading->used <= READ_BYTES) {
            reading->room = MIN(2 * reading->room, limit_bytes) + READ_BYTES + 1;
            char *grown = realloc(reading->bytes, reading->room);
            if (!grown)
                return false;
            reading->bytes = grown;
        }
        got = read(reading->fd, reading->bytes + reading->used, READ_BYTES);
        if (got < 0 && errno != EINTR)
            return false;
        const size_t count = got < 0 ? 0 : (size_t)got;
        reading->offset += count;
        reading->used += reading->squeezes_nuls ? squeeze_nuls(reading, count) : count;
        reading->bytes[reading->used] = '\0';
    }
    return true;
}

static char *read_whole(struct reading *reading, const char *path, size_t limit_bytes,
                        struct error *error)
{
    struct stat info;
    reading->fd = open(file_input_path(path), O_RDONLY | O_CLOEXEC);
    bool ok = reading->fd >= 0 && fstat(reading->fd, &info) == 0;
    if (ok && S_ISREG(info.st_mode) && (uint64_t)info.st_size > limit_bytes)
        reading->offset = (uint64_t)info.st_size;
    if (!ok || !read_within(reading, limit_bytes))
        ok = fail(error, STATUS_USAGE, "cannot read %s: %s", path, strerror(errno));
    else if (reading->offset > limit_bytes)
        ok = fail(error, STATUS_USAGE, "%s is larger than the limit of %s for such a file", path,
                  format_bytes((double)limit_bytes).text);
    if (reading->fd >= 0)
        close(reading->fd);
    if (ok)
        return reading->bytes;
    free(reading->bytes);
    return NULL;
}

char *file_read(const char *path, size_t limit_bytes, size_t *size, struct error *error)
{
    struct reading reading = {0};
    output_protect_input(path);
    char *bytes = read_whole(&reading, path, limit_bytes, error);
    if (bytes && size)
        *size = reading.used;
    return bytes;
}

char *file_read_text(const char *path, size_t limit_bytes, struct error *error)
{
    return read_whole(&(struct reading){.squeezes_nuls = true}, path, limit_bytes, error);
}

bool file_read_line(char *line, size_t size, const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list args;
    va_start(args, path_format);
    vsnprintf(path, sizeof path, path_format, args);
    va_end(args);
    FILE *in = fopen(path, "re");
    const bool ok = in && fgets(line, (int)size, in);
    if (in)
        fclose(in);
    const char *text = ok ? trim(line) : "";
    memmove(line, text, strlen(text) + 1);
    return ok;
}

static bool same_inode(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* Where a chain of symbolic links ends, also if nothing is there. */
static void follow_links(const char *path, char end[PATH_MAX])
{
    snprintf(end, PATH_MAX, "%s", path);
    char target[PATH_MAX];
    ssize_t length;
    for (int i = 0; i < LINK_LIMIT && (length = readlink(end, target, sizeof target)) > 0; i++) {
        const char *slash = *target == '/' ? NULL : strrchr(end, '/');
        const size_t kept = slash ? (size_t)(slash + 1 - end) : 0;
        snprintf(end + kept, PATH_MAX - kept, "%.*s", (int)length, target);
    }
}

bool file_is_same(const char *first_path, const char *second_path)
{
    char a[PATH_MAX], b[PATH_MAX];
    follow_links(first_path, a);
    follow_links(second_path, b);
    const char *a_slash = strrchr(a, '/'), *b_slash = strrchr(b, '/');
    const char *a_name = a_slash ? a_slash + 1 : a, *b_name = b_slash ? b_slash + 1 : b;
    if (strcmp(a_name, b_name) != 0)
        return same_inode(a, b);
    char *a_folder = xasprintf("%.*s.", (int)(a_name - a), a);
    char *b_folder = xasprintf("%.*s.", (int)(b_name - b), b);
    const bool same = strcmp(a, b) == 0 || same_inode(a_folder, b_folder) || same_inode(a, b);
    free(a_folder);
    free(b_folder);
    return same;
}

struct file_identity file_identify(const char *path)
{
    struct statx info;
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &info) != 0)
        return (struct file_identity){0};
    const uint64_t birth_ns =
        (uint64_t)info.stx_btime.tv_sec * NS_PER_SECOND + info.stx_btime.tv_nsec;
    return (struct file_identity){(uint64_t)info.stx_dev_major << 32 | info.stx_dev_minor,
                                  info.stx_ino, info.stx_mask & STATX_BTIME ? birth_ns : 0};
}

bool file_has_identity(const char *path, struct file_identity identity)
{
    const struct file_identity found = file_identify(path);
    return found.device && found.device == identity.device && found.inode == identity.inode &&
           found.birth_ns == identity.birth_ns;
}

char *file_existing_folder(const char *path)
{
    char *folder = xstrdup(path);
    struct stat info;
    do {
        const char *parent = dirname(folder);
        memmove(folder, parent, strlen(parent) + 1);
    } while (stat(folder, &info) != 0 && strcmp(folder, ".") != 0 && strcmp(folder, "/") != 0);
    return folder;
}

char *file_real_path(const char *path)
{
    char *real = realpath(path, NULL), folder[PATH_MAX], name[PATH_MAX], real_folder[PATH_MAX];
    if (real)
        return real;
    follow_links(path, folder);
    snprintf(name, sizeof name, "%s", folder);
    return realpath(dirname(folder), real_folder) ? xasprintf("%s/%s", real_folder, basename(name))
                                                  : xstrdup(path);
}

bool file_is_in_dev(const char *path)
{
    char *real = file_real_path(path);
    const bool is_in_dev = starts_with(real, "/dev/") && !starts_with(real, "/dev/shm/");
    free(real);
    return is_in_dev;
}
