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

static struct trace_event ended(enum trace_op op, uint64_t start_ns, int result)
{
    const int64_t outcome = result < 0 ? -errno : 0;
    return (struct trace_event){.start_ns = start_ns,
                                .duration_ns = time_ns() - start_ns,
                                .result = outcome,
                                .gpu = TRACE_NO_GPU,
                                .op = (uint8_t)op,
                                .api = TRACE_POSIX};
}

static void end_open(uint64_t start_ns, int fd, int folder_fd, const char *path, int flags)
{
    struct trace_event event = ended(TRACE_OPEN, start_ns, fd);
    if (fd < 0 && (errno == EFAULT || errno == EISDIR || flags & (O_DIRECTORY | O_PATH) || !path))
        return;
    if (fd >= 0 ? !descriptor_file(fd, &event.file) : !path_file(folder_fd, path, &event.file))
        return;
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

/* A descriptor is forgotten before it ends: afterwards another thread may already have its number.
 */
EXPORTED int close(int fd)
{
    const __auto_type next_function = NEXT(close);
    uint32_t file;
    const bool recorded = is_recorded(CALLER) && descriptor_known_file(fd, &file) && owns_memory();
    forget(fd);
    const uint64_t start_ns = time_ns();
    const int result = next_function(fd);
    if (recorded) {
        struct trace_event event = ended(TRACE_CLOSE, start_ns, result);
        event.file = file;
        record_event(&event);
    }
    return result;
}

static void forget_stream(FILE *stream)
{
    const int saved_errno = errno;
    forget(fileno(stream));
    errno = saved_errno;
}

EXPORTED int fclose(FILE *stream)
{
    forget_stream(stream);
    return NEXT(fclose)(stream);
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
    const int result = NEXT(dup2)(from, to);
    positions_distrust((unsigned)from, (unsigned)from);
    forget(to);
    return result;
}

EXPORTED int dup3(int from, int to, int flags)
{
    const int result = NEXT(dup3)(from, to, flags);
    positions_distrust((unsigned)from, (unsigned)from);
    forget(to);
    return result;
}

#if __GLIBC_PREREQ(2, 34)
EXPORTED int close_range(unsigned first, unsigned last, int flags)
{
    descriptors_forget(first, last);
    return NEXT(close_range)(first, last, flags);
}

EXPORTED void closefrom(int first)
{
    descriptors_forget((unsigned)first, UINT_MAX);
    NEXT(closefrom)(first);
}
#endif

/* NOLINTEND(*-reserved-identifier,cert-dcl*,readability-inconsistent-declaration-*) */
