/* libc's ways to begin and end a descriptor. */
#include "trace/preload/preload.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*,readability-inconsistent-declaration-*): libc's */

static void forget(int fd)
{
    descriptors_forget((unsigned)fd, (unsigned)fd);
}

static void settle(int fd)
{
    positions_settle((unsigned)fd, (unsigned)fd);
}

static void end_open(uint64_t start_ns, int fd, int folder_fd, const char *path, int flags)
{
    struct trace_event event = call_ended(TRACE_OPEN, TRACE_POSIX, start_ns, fd < 0 ? -errno : 0);
    if (fd < 0 && (errno == EFAULT || errno == EISDIR || flags & (O_DIRECTORY | O_PATH) || !path))
        return;
    if (fd >= 0 ? !descriptor_file(fd, &event.file) : !path_file(folder_fd, path, &event.file))
        return;
    if (fd >= 0)
        event.size_bytes = descriptor_size_bytes(fd);
    if (fd >= 0 && !(flags & O_APPEND) && owns_memory())
        position_begin(fd);
    record_event(&event);
}

static bool has_mode(int flags)
{
    return flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
}

#define MODE_AFTER(flags)                                                                          \
    __extension__({                                                                                \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        const mode_t given = has_mode(flags) ? va_arg(rest, mode_t) : 0;                           \
        va_end(rest);                                                                              \
        given;                                                                                     \
    })

#define OPEN(name, folder_fd, flags, parameters, arguments)                                        \
    EXPORTED int name parameters                                                                   \
    {                                                                                              \
        const __auto_type next_function = NEXT(name);                                              \
        const bool recorded = is_recorded(CALLER);                                                 \
        const uint64_t start_ns = time_ns();                                                       \
        const int fd = next_function arguments;                                                    \
        forget(fd);                                                                                \
        if (recorded)                                                                              \
            end_open(start_ns, fd, folder_fd, path, flags);                                        \
        return fd;                                                                                 \
    }

/* What _FORTIFY_SOURCE turns opens into. */
int __open_2(const char *path, int flags);
int __open64_2(const char *path, int flags);
int __openat_2(int at, const char *path, int flags);
int __openat64_2(int at, const char *path, int flags);

/* clang-format off */
OPEN(open, AT_FDCWD, flags, (const char *path, int flags, ...), (path, flags, MODE_AFTER(flags)))
OPEN(open64, AT_FDCWD, flags, (const char *path, int flags, ...), (path, flags, MODE_AFTER(flags)))
OPEN(openat, at, flags,
     (int at, const char *path, int flags, ...), (at, path, flags, MODE_AFTER(flags)))
OPEN(openat64, at, flags,
     (int at, const char *path, int flags, ...), (at, path, flags, MODE_AFTER(flags)))
OPEN(__open_2, AT_FDCWD, flags, (const char *path, int flags), (path, flags))
OPEN(__open64_2, AT_FDCWD, flags, (const char *path, int flags), (path, flags))
OPEN(__openat_2, at, flags, (int at, const char *path, int flags), (at, path, flags))
OPEN(__openat64_2, at, flags, (int at, const char *path, int flags), (at, path, flags))
OPEN(creat, AT_FDCWD, 0, (const char *path, mode_t mode), (path, mode))
OPEN(creat64, AT_FDCWD, 0, (const char *path, mode_t mode), (path, mode))
/* clang-format on */

static int descriptor_of(FILE *stream)
{
    const int saved_errno = errno, fd = stream ? fileno(stream) : -1;
    errno = saved_errno;
    return fd;
}

/* What stdio reads and writes is not seen; its opens and closes let the analysis say so. */
#define OPEN_STREAM(name)                                                                          \
    EXPORTED FILE *name(const char *path, const char *mode)                                        \
    {                                                                                              \
        const __auto_type next_function = NEXT(name);                                              \
        const bool recorded = is_recorded(CALLER);                                                 \
        const uint64_t start_ns = time_ns();                                                       \
        FILE *stream = next_function(path, mode);                                                  \
        const int fd = descriptor_of(stream);                                                      \
        forget(fd);                                                                                \
        if (recorded)                                                                              \
            end_open(start_ns, fd, AT_FDCWD, path, 0);                                             \
        positions_distrust((unsigned)fd, (unsigned)fd);                                            \
        return stream;                                                                             \
    }

OPEN_STREAM(fopen)
OPEN_STREAM(fopen64)

struct closing {
    bool recorded;
    uint32_t file;
    uint64_t size_bytes, start_ns;
};

/* A descriptor is forgotten before it ends: afterwards another thread may already have its number.
 */
static struct closing begin_close(int fd, const void *caller)
{
    struct closing closing = {0};
    closing.recorded =
        is_recorded(caller) && descriptor_known_file(fd, &closing.file) && owns_memory();
    if (closing.recorded)
        closing.size_bytes = descriptor_size_bytes(fd);
    settle(fd);
    forget(fd);
    closing.start_ns = time_ns();
    return closing;
}

static int end_close(const struct closing *closing, int result)
{
    if (closing->recorded) {
        struct trace_event event =
            call_ended(TRACE_CLOSE, TRACE_POSIX, closing->start_ns, result < 0 ? -errno : 0);
        event.file = closing->file;
        event.size_bytes = closing->size_bytes;
        record_event(&event);
    }
    return result;
}

EXPORTED int close(int fd)
{
    const __auto_type next_function = NEXT(close);
    const struct closing closing = begin_close(fd, CALLER);
    return end_close(&closing, next_function(fd));
}

EXPORTED int fclose(FILE *stream)
{
    const __auto_type next_function = NEXT(fclose);
    const struct closing closing = begin_close(descriptor_of(stream), CALLER);
    return end_close(&closing, next_function(stream));
}

static void forget_stream(FILE *stream)
{
    settle(descriptor_of(stream));
    forget(descriptor_of(stream));
}

EXPORTED int pclose(FILE *stream)
{
    forget_stream(stream);
    return NEXT(pclose)(stream);
}

EXPORTED FILE *freopen(const char *path, const char *mode, FILE *stream)
{
    forget_stream(stream);
    return NEXT(freopen)(path, mode, stream);
}

EXPORTED FILE *freopen64(const char *path, const char *mode, FILE *stream)
{
    forget_stream(stream);
    return NEXT(freopen64)(path, mode, stream);
}

EXPORTED int closedir(DIR *folder)
{
    DIR *volatile given = folder; /* libc takes NULL, though its header says otherwise */
    if (given)
        forget(dirfd(given));
    return NEXT(closedir)(folder);
}

EXPORTED int dup2(int from, int to)
{
    settle(to);
    const int result = NEXT(dup2)(from, to);
    positions_distrust((unsigned)from, (unsigned)from);
    forget(to);
    return result;
}

EXPORTED int dup3(int from, int to, int flags)
{
    settle(to);
    const int result = NEXT(dup3)(from, to, flags);
    positions_distrust((unsigned)from, (unsigned)from);
    forget(to);
    return result;
}

#if __GLIBC_PREREQ(2, 34)
EXPORTED int close_range(unsigned first, unsigned last, int flags)
{
    positions_settle(first, last);
    descriptors_forget(first, last);
    return NEXT(close_range)(first, last, flags);
}

EXPORTED void closefrom(int first)
{
    positions_settle((unsigned)first, UINT_MAX);
    descriptors_forget((unsigned)first, UINT_MAX);
    NEXT(closefrom)(first);
}
#endif

/* NOLINTEND(*-reserved-identifier,cert-dcl*,readability-inconsistent-declaration-*) */
