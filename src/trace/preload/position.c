/*
 * The offsets of read and write. Asking the kernel costs as much as the rest of the tracer, so the
 * position of a descriptor that this process opened is counted here, until a call gives something
 * else a way to move it. Some ways cannot be seen, such as a spawned child's: so the kernel is
 * still asked after a pause and now and then, and always once the count has been wrong.
 */
#include "trace/preload/preload.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum { COUNTED_LIMIT = 1 << 16, CHECK_EVERY = 64, PAUSE_NS = 100 * 1000 };

static struct position {
    _Alignas(64) _Atomic off_t offset;
    _Atomic uint64_t used_ns;
    _Atomic unsigned uses;
    _Atomic bool counted;
} positions[COUNTED_LIMIT];
static _Atomic unsigned highest_counted;

void position_begin(int fd)
{
    if (fd <= STDERR_FILENO || fd >= COUNTED_LIMIT) /* stdio has the first three */
        return;
    raise_to(&highest_counted, (unsigned)fd);
    positions[fd].offset = 0;
    positions[fd].uses = 0;
    positions[fd].counted = true;
}

void positions_distrust(unsigned first, unsigned last)
{
    for (unsigned fd = first; fd <= last && fd <= highest_counted; fd++)
        if (positions[fd].counted)
            positions[fd].counted = false;
}

static void distrust(int fd)
{
    positions_distrust((unsigned)fd, (unsigned)fd);
}

static struct position *counted_position(int fd)
{
    return fd >= 0 && fd < COUNTED_LIMIT && positions[fd].counted ? &positions[fd] : NULL;
}

static off_t ask_kernel(int fd, off_t moved_bytes)
{
    const int saved_errno = errno;
    const off_t end = NEXT(lseek)(fd, 0, SEEK_CUR);
    errno = saved_errno;
    return end < 0 ? -1 : end < moved_bytes ? 0 : end - moved_bytes;
}

off_t position_of_transfer(int fd, const struct trace_event *event)
{
    const off_t moved_bytes = event->result > 0 ? event->result : 0;
    struct position *position = counted_position(fd);
    if (!position)
        return ask_kernel(fd, moved_bytes);
    const off_t counted = atomic_fetch_add(&position->offset, moved_bytes);
    const unsigned uses = position->uses;
    const bool paused = event->start_ns - position->used_ns > PAUSE_NS;
    atomic_store_explicit(&position->uses, uses + 1, memory_order_relaxed);
    atomic_store_explicit(&position->used_ns, event->start_ns + event->duration_ns,
                          memory_order_relaxed);
    if (uses % CHECK_EVERY && !paused)
        return counted;
    const off_t offset = ask_kernel(fd, moved_bytes);
    if (offset != counted)
        distrust(fd);
    return offset;
}

static off_t moved_to(int fd, off_t offset)
{
    struct position *position = counted_position(fd);
    if (position && offset >= 0)
        position->offset = offset;
    return offset;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-*,*-macro-parentheses): libc's prototypes */

EXPORTED off_t lseek(int fd, off_t offset, int whence)
{
    return moved_to(fd, NEXT(lseek)(fd, offset, whence));
}

EXPORTED off_t lseek64(int fd, off_t offset, int whence)
{
    return moved_to(fd, NEXT(lseek64)(fd, offset, whence));
}

#define SHARES(type, name, parameters, arguments)                                                  \
    EXPORTED type name parameters                                                                  \
    {                                                                                              \
        distrust(fd);                                                                              \
        return NEXT(name) arguments;                                                               \
    }

/* Its third argument is an integer or a pointer, or absent: libc takes it the same way. */
#define CONTROL(name)                                                                              \
    EXPORTED int name(int fd, int command, ...)                                                    \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, command);                                                                   \
        void *argument = va_arg(rest, void *);                                                     \
        va_end(rest);                                                                              \
        if (command == F_DUPFD || command == F_DUPFD_CLOEXEC)                                      \
            distrust(fd);                                                                          \
        if (command == F_SETFL && ((uintptr_t)argument & O_APPEND || descriptor_appends(fd)))      \
            descriptors_forget((unsigned)fd, (unsigned)fd);                                        \
        return NEXT(name)(fd, command, argument);                                                  \
    }

/* clang-format off */
CONTROL(fcntl)
CONTROL(fcntl64)
SHARES(int, dup, (int fd), (fd))
SHARES(FILE *, fdopen, (int fd, const char *mode), (fd, mode))
/* clang-format on */

/* NOLINTEND(readability-inconsistent-declaration-*,*-macro-parentheses) */
