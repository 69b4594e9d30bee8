#include "base/file.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *file_input_path(const char *path)
{
    return strcmp(path, "-") == 0 ? "/dev/stdin" : path;
}

char *file_read(const char *path, size_t limit_bytes, size_t *size, struct error *error)
{
    FILE *in = fopen(file_input_path(path), "re");
    if (!in) {
        error_set(error, STATUS_USAGE, "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    char *bytes = NULL;
    size_t used = 0;
    for (size_t room = 64 * KIB; used <= limit_bytes && !feof(in) && !ferror(in); room *= 2) {
        bytes = xreallocarray(bytes, room + 1, 1);
        used += fread(bytes + used, 1, room - used, in);
        bytes[used] = '\0';
    }
    const bool ok = !ferror(in) && used <= limit_bytes;
    if (ferror(in))
        error_set(error, STATUS_USAGE, "cannot read %s: %s", path, strerror(errno));
    else if (!ok)
        error_set(error, STATUS_USAGE, "%s is larger than the limit of %s for such a file", path,
                  format_bytes((double)limit_bytes).text);
    fclose(in);
    if (!ok) {
        free(bytes);
        return NULL;
    }
    if (size)
        *size = used;
    return bytes;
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

bool file_is_same(const char *a, const char *b)
{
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
    snprintf(folder, sizeof folder, "%s", path);
    snprintf(name, sizeof name, "%s", path);
    return realpath(dirname(folder), real_folder) ? xasprintf("%s/%s", real_folder, basename(name))
                                                  : xstrdup(path);
}

bool output_is_stdout(const char *path)
{
    return path && (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0);
}

bool output_is_stream(const char *path)
{
    struct stat info;
    return strcmp(path, "-") == 0 || starts_with(path, "/dev/std") ||
           starts_with(path, "/dev/fd/") ||
           (stat(path, &info) == 0 && (S_ISFIFO(info.st_mode) || S_ISCHR(info.st_mode)));
}

bool output_check(const char *path, struct error *error)
{
    if (output_is_stream(path))
        return true;
    struct stat info;
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode))
        return fail(error, STATUS_USAGE, "cannot write %s: it is a folder or a device; name a file",
                    path);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", path);
    if (access(dirname(folder), W_OK | X_OK) != 0 || (access(path, W_OK) != 0 && errno != ENOENT))
        return fail(error, STATUS_USAGE, "cannot write %s: %s", path, strerror(errno));
    return true;
}

bool output_check_apart(const char *flag, const char *path, const char *input, struct error *error)
{
    return !path || !input || output_is_stream(path) || !same_inode(path, input) ||
           fail(error, STATUS_USAGE, "--%s %s would replace an input; name another file", flag,
                path);
}

bool output_open(struct output *output, const char *path, struct error *error)
{
    *output = (struct output){0};
    if (!output_check(path, error))
        return false;
    if (output_is_stream(path)) {
        output->path = xstrdup(path);
        output->stream = strcmp(path, "-") == 0 ? stdout : fopen(path, "ae");
    } else {
        char *resolved = realpath(path, NULL); /* a symbolic link stays one */
        output->path = resolved ? resolved : xstrdup(path);
        output->temporary_path = xasprintf("%s.%d.tmp", output->path, getpid());
        output->stream = fopen(output->temporary_path, "wxe");
    }
    if (output->stream)
        return true;
    error_set(error, STATUS_USAGE, "cannot write %s: %s", path, strerror(errno));
    free(output->path);
    free(output->temporary_path);
    return false;
}

bool output_commit(struct output *output, struct error *error)
{
    bool ok = fflush(output->stream) == 0 && !ferror(output->stream);
    if (output->stream != stdout)
        ok = fclose(output->stream) == 0 && ok;
    if (ok && output->temporary_path)
        ok = rename(output->temporary_path, output->path) == 0;
    if (!ok) {
        error_set(error, STATUS_FAILED, "cannot write %s: %s",
                  output->stream == stdout ? "to stdout" : output->path, strerror(errno));
        if (output->temporary_path)
            unlink(output->temporary_path);
    }
    free(output->path);
    free(output->temporary_path);
    return ok;
}
