/*
 * The offsets of read and write. Asking the kernel costs more than the rest of the tracer, so
 * positions are counted here: from the open, or, where something else has a way to move one, once
 * the kernel has agreed many times running. Not every move can be seen, so the kernel is still
 * asked after a pause and now and then, and always once the count has been wrong.
 */
#include "trace/preload/preload.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum { COUNTED_LIMIT = 1 << 16, MOVER_SLOTS = 1 << 12 };
enum { PROOFS = 64, CHECK_EVERY = 64, PAUSE_NS = 100 * 1000 };

enum trust {
    UNKNOWN, /* the next answer of the kernel starts the count */
    ON_TRIAL,
    PROVEN,
    OWN, /* this process opened it, and has not shared it */
    WRONG,
};

static struct position {
    _Alignas(64) _Atomic off_t offset;
    _Atomic uint64_t used_ns;
    _Atomic unsigned unchecked; /* offsets given since the kernel was asked */
    _Atomic unsigned proofs;
    _Atomic uint32_t programs; /* that had been started when the count began */
    _Atomic enum trust trust;
} positions[COUNTED_LIMIT];
static _Atomic unsigned highest_counted;

/* Threads that share a position race for it in the kernel too, so no order is needed. */
#define SET(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

static struct position *position_of(int fd)
{
    return fd >= 0 && fd < COUNTED_LIMIT ? &positions[fd] : NULL;
}

static void start_count(int fd, off_t offset, enum trust trust)
{
    raise_to(&highest_counted, (unsigned)fd);
    SET(positions[fd].offset, offset);
    SET(positions[fd].used_ns, 0);
    SET(positions[fd].unchecked, 0);
    SET(positions[fd].proofs, 0);
    SET(positions[fd].programs, programs_started());
    SET(positions[fd].trust, trust);
}

void position_begin(int fd)
{
    if (fd > STDERR_FILENO && position_of(fd)) /* stdio has the first three */
        start_count(fd, 0, OWN);
}

/* Negative if it has no position. */
static off_t ask_kernel(int fd)
{
    const int saved_errno = errno;
    const off_t offset = NEXT(lseek)(fd, 0, SEEK_CUR);
    errno = saved_errno;
    return offset;
}

/* Asks the kernel, to check the offsets that were given since it was last asked. A transfer on
 * another descriptor may have just moved this position by `foreign_bytes`. */
static off_t audit(int fd, struct position *position, off_t foreign_bytes)
{
    const off_t offset = ask_kernel(fd);
    if (offset >= 0 && offset != position->offset && offset != position->offset + foreign_bytes) {
        record_doubt(position->unchecked);
        SET(position->trust, WRONG);
    }
    SET(position->unchecked, 0);
    return offset;
}

static void settle(int fd, off_t foreign_bytes)
{
    struct position *position = position_of(fd);
    if (position && position->unchecked)
        audit(fd, position, foreign_bytes);
}

void positions_settle(unsigned first, unsigned last)
{
    for (unsigned fd = first; fd <= last && fd <= highest_counted; fd++)
        settle((int)fd, 0);
}

static __attribute__((destructor)) void settle_at_exit(void)
{
    positions_settle(0, UINT_MAX);
}

void positions_forget(unsigned first, unsigned last)
{
    for (unsigned fd = first; fd <= last && fd <= highest_counted; fd++) {
        if (positions[fd].trust != UNKNOWN) {
            SET(positions[fd].trust, UNKNOWN);
            SET(positions[fd].unchecked, 0);
        }
    }
}

void positions_distrust(unsigned first, unsigned last)
{
    positions_settle(first, last);
    for (unsigned fd = first; fd <= last && fd <= highest_counted; fd++)
        if (positions[fd].trust != WRONG)
            positions_forget(fd, fd);
}

static void distrust(int fd)
{
    positions_distrust((unsigned)fd, (unsigned)fd);
}

/* Two descriptors of one file may have one position, as stdout and stderr often do. */
static void take_turn(int fd, uint32_t file, off_t moved_bytes)
{
    static _Atomic int movers_after[MOVER_SLOTS]; /* 1 + the descriptor */
    _Atomic int *mover_after = &movers_after[file % MOVER_SLOTS];
    if (*mover_after == fd + 1)
        return;
    const int other = atomic_exchange(mover_after, fd + 1) - 1;
    settle(other, moved_bytes);
    distrust(other);
}

static __attribute__((noinline)) off_t check(int fd, struct position *position)
{
    const off_t offset = audit(fd, position, 0);
    if (offset < 0 || position->trust == WRONG)
        return offset;
    if (position->programs != programs_started()) /* spawned, and so not seen before */
        start_count(fd, offset, ON_TRIAL);
    else if (position->trust == ON_TRIAL && ++position->proofs == PROOFS)
        SET(position->trust, PROVEN);
    return offset;
}

/* Returns the position after the transfer. Any writer moves that of a descriptor that appends. */
static off_t advance(int fd, const struct trace_event *event, off_t moved_bytes)
{
    struct position *position = position_of(fd);
    const enum trust trust = position && !descriptor_appends(fd) ? position->trust : WRONG;
    if (trust != OWN)
        take_turn(fd, event->file, moved_bytes);
    if (trust == UNKNOWN || trust == WRONG) {
        const off_t offset = ask_kernel(fd);
        if (trust == UNKNOWN)
            start_count(fd, offset, ON_TRIAL);
        return offset;
    }
    const off_t counted = position->offset + moved_bytes;
    const bool paused = event->start_ns - position->used_ns > PAUSE_NS;
    SET(position->offset, counted);
    SET(position->used_ns, event->start_ns + event->duration_ns);
    if (trust == ON_TRIAL || paused || position->unchecked + 1 >= CHECK_EVERY ||
        position->programs != programs_started())
        return check(fd, position);
    SET(position->unchecked, position->unchecked + 1);
    return counted;
}

off_t position_of_transfer(int fd, const struct trace_event *event)
{
    const off_t moved_bytes = event->result > 0 ? event->result : 0;
    const off_t end = advance(fd, event, moved_bytes);
    return end < 0 ? -1 : end < moved_bytes ? 0 : end - moved_bytes;
}

static off_t seek(off_t (*next)(int, off_t, int), int fd, off_t offset, int whence,
                  const void *caller)
{
    struct position *position = position_of(fd);
    uint32_t file;
    if (position && position->trust != OWN && is_recorded(caller) && descriptor_file(fd, &file)) {
        take_turn(fd, file, 0);
        settle(fd, 0);
    }
    const off_t result = next(fd, offset, whence);
    if (position && result >= 0)
        SET(position->offset, result);
    return result;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-*,*-macro-parentheses): libc's prototypes */

EXPORTED off_t lseek(int fd, off_t offset, int whence)
{
    return seek(NEXT(lseek), fd, offset, whence, CALLER);
}

EXPORTED off_t lseek64(int fd, off_t offset, int whence)
{
    return seek(NEXT(lseek64), fd, offset, whence, CALLER);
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
