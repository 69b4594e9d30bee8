#include "base/file.h"

#include "base/arith.h"
#include "base/output.h"
#include "base/text.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_BYTES (64 * KIB)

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
        ok = fail_as(ERROR_UNREADABLE, error, STATUS_USAGE, "cannot read %s: %s", path,
                     strerror(errno));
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
