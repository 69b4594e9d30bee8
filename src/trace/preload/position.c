/*
 * The offsets of read and write. Asking the kernel costs more than the rest of the tracer, so
 * positions are counted here: from the open, or, where something else has a way to move one, once
 * the kernel has agreed many times running. Not every move can be seen, so the kernel is still
 * asked now and then, more often after a pause, and always once the count has been wrong.
 */
#include "trace/preload/preload.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum { COUNTED_LIMIT = 1 << 16, MOVER_SLOTS = 1 << 12 };
enum { PROOFS = 64, CHECK_EVERY = 64, PAUSE_NS = 100 * 1000 };
/* A check after a pause runs up a debt, of which each transfer pays off 1. */
enum { PAUSE_DEBT = 32, DEBT_LIMIT = 64 * PAUSE_DEBT };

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
    _Atomic unsigned proofs, debt;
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
    SET(positions[fd].debt, 0);
    SET(positions[fd].programs, programs_started());
    SET(positions[fd].trust, trust);
}

void position_begin(int fd)
{
    if (fd > STDERR_FILENO && position_of(fd)) /* stdio has the first three */
        start_count(fd, 0, OWN);
}

void positions_forget(unsigned first, unsigned last)
{
    for (unsigned fd = first; fd <= last && fd <= highest_counted; fd++)
        if (positions[fd].trust != UNKNOWN)
            SET(positions[fd].trust, UNKNOWN);
}

void positions_distrust(unsigned first, unsigned last)
{
    for (unsigned fd = first; fd <= last && fd <= highest_counted; fd++)
        if (positions[fd].trust != WRONG)
            positions_forget(fd, fd);
}

static void distrust(int fd)
{
    positions_distrust((unsigned)fd, (unsigned)fd);
}

/* Two descriptors of one file may have one position, as stdout and stderr often do, or one end. */
static void take_turn(int fd, uint32_t file)
{
    static _Atomic int movers_after[MOVER_SLOTS]; /* 1 + the descriptor */
    _Atomic int *mover_after = &movers_after[file % MOVER_SLOTS];
    if (*mover_after != fd + 1)
        distrust(atomic_exchange(mover_after, fd + 1) - 1);
}

/* Negative if it has no position. */
static off_t ask_kernel(int fd)
{
    const int saved_errno = errno;
    const off_t offset = NEXT(lseek)(fd, 0, SEEK_CUR);
    errno = saved_errno;
    return offset;
}

static __attribute__((noinline)) off_t check(int fd, struct position *position)
{
    const off_t offset = ask_kernel(fd);
    if (offset != position->offset) {
        if (offset >= 0)
            record_doubt(position->unchecked);
        SET(position->trust, WRONG);
    } else if (position->trust == ON_TRIAL && ++position->proofs == PROOFS) {
        SET(position->trust, PROVEN);
    }
    SET(position->unchecked, 0);
    return offset;
}

/* Another process is likeliest to have had its turn in a pause. */
static bool check_is_due(struct position *position, const struct trace_event *event)
{
    const bool paused = event->start_ns - position->used_ns > PAUSE_NS;
    const unsigned debt = position->debt;
    const bool for_pause = paused && debt < DEBT_LIMIT;
    SET(position->used_ns, event->start_ns + event->duration_ns);
    SET(position->debt, debt - (debt > 0) + (for_pause ? PAUSE_DEBT : 0));
    return for_pause || position->unchecked + 1 >= CHECK_EVERY;
}

/* A program that is spawned, not forked, is seen only once it runs. */
static enum trust trust_of(const struct position *position)
{
    const enum trust trust = position ? position->trust : WRONG;
    return trust == WRONG || position->programs == programs_started() ? trust : UNKNOWN;
}

/* Returns the position after the transfer. */
static off_t advance(int fd, const struct trace_event *event, off_t moved_bytes)
{
    struct position *position = position_of(fd);
    const enum trust trust = trust_of(position);
    if (trust != OWN)
        take_turn(fd, event->file);
    if (trust == UNKNOWN || trust == WRONG) {
        const off_t offset = ask_kernel(fd);
        if (trust == UNKNOWN)
            start_count(fd, offset, ON_TRIAL);
        return offset;
    }
    const off_t counted = position->offset + moved_bytes;
    SET(position->offset, counted);
    if (trust == ON_TRIAL || check_is_due(position, event))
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

void position_end(int fd)
{
    struct position *position = position_of(fd);
    const enum trust trust = trust_of(position);
    if ((trust == PROVEN || trust == OWN) && position->unchecked)
        check(fd, position);
}

static off_t moved_to(int fd, off_t offset, const void *caller)
{
    struct position *position = position_of(fd);
    uint32_t file;
    if (offset < 0 || !position)
        return offset;
    if (position->trust != OWN && is_recorded(caller) && descriptor_file(fd, &file))
        take_turn(fd, file);
    if (descriptor_appends(fd)) /* its next write goes to the end all the same */
        distrust(fd);
    SET(position->offset, offset);
    return offset;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-*,*-macro-parentheses): libc's prototypes */

EXPORTED off_t lseek(int fd, off_t offset, int whence)
{
    return moved_to(fd, NEXT(lseek)(fd, offset, whence), CALLER);
}

EXPORTED off_t lseek64(int fd, off_t offset, int whence)
{
    return moved_to(fd, NEXT(lseek64)(fd, offset, whence), CALLER);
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
