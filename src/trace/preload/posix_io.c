/* libc's reads, writes, copies and syncs, under each name that a program may be linked to. */
#include "trace/preload/preload.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*,readability-inconsistent-declaration-*): libc's */

enum { AT_POSITION = -1 };

static bool begin(struct trace_event *event, enum trace_op op, int fd, const void *caller)
{
    *event = (struct trace_event){.op = (uint8_t)op, .api = TRACE_POSIX, .gpu = TRACE_NO_GPU};
    if (!is_recorded(caller) || !descriptor_file(fd, &event->file))
        return false;
    event->start_ns = time_ns();
    return true;
}

static void end(struct trace_event *event, ssize_t result)
{
    event->duration_ns = time_ns() - event->start_ns;
    event->result = result < 0 ? -errno : result;
}

static void place_and_record(struct trace_event *event, int fd, off_t offset, bool appends)
{
    if (appends) /* it leaves the position at the file's end */
        positions_distrust((unsigned)fd, (unsigned)fd);
    struct stat status;
    if (offset == AT_POSITION) {
        offset = position_of_transfer(fd, event);
        if (offset < 0) { /* closed by a bare system call, and now a pipe or a socket */
            descriptors_forget((unsigned)fd, (unsigned)fd);
            return;
        }
    } else if (event->op == TRACE_WRITE && event->result > 0 &&
               (appends || descriptor_appends(fd)) && fstat(fd, &status) == 0) {
        offset = status.st_size - event->result; /* pwrite then ignores its offset */
    }
    event->offset_bytes = offset > 0 ? (uint64_t)offset : 0;
    record_event(event);
}

static void end_plain(struct trace_event *event, ssize_t result, int fd, const void *buffer,
                      size_t size, off_t offset)
{
    end(event, result);
    event->size_bytes = size;
    event->buffer_unaligned = is_unaligned(buffer);
    place_and_record(event, fd, offset, false);
}

static void end_vector(struct trace_event *event, ssize_t result, int fd,
                       const struct iovec *pieces, int count, off_t offset, int flags)
{
    end(event, result);
    /* After these, the array may not be readable. */
    if (event->result == -EFAULT || event->result == -EBADF || count > IOV_MAX || !pieces)
        count = 0;
    for (int i = 0; i < count; i++) {
        event->size_bytes += pieces[i].iov_len;
        event->buffer_unaligned |= is_unaligned(pieces[i].iov_base);
    }
    place_and_record(event, fd, offset, flags & RWF_APPEND);
}

static void end_sync(struct trace_event *event, int result, off_t offset, off_t size)
{
    end(event, result);
    event->offset_bytes = (uint64_t)offset;
    event->size_bytes = (uint64_t)size;
    record_event(event);
}

/* One end of a copy that the kernel makes. */
struct side {
    int fd;
    const off_t *at; /* the offset that the call advances, or NULL for the descriptor's own */
    bool recorded;
    struct trace_event event;
};

static void begin_side(struct side *side, enum trace_op op, const void *caller)
{
    positions_distrust((unsigned)side->fd, (unsigned)side->fd);
    side->recorded = begin(&side->event, op, side->fd, caller);
}

static void record_side(struct side *side, ssize_t result)
{
    if (!side->recorded)
        return;
    const off_t moved_bytes = result > 0 ? result : 0;
    side->event.size_bytes = (uint64_t)moved_bytes; /* what is asked is often "all there is" */
    place_and_record(&side->event, side->fd, side->at ? *side->at - moved_bytes : AT_POSITION,
                     false);
}

/* Programs try these calls and fall back to others, so only the storage's failures are events. */
static void end_copy(struct side *source, struct side *target, ssize_t result)
{
    end(&source->event, result);
    end(&target->event, result);
    if (result > 0) {
        record_side(source, result);
        record_side(target, result);
    } else if (result < 0 &&
               (errno == EIO || errno == ENOSPC || errno == EDQUOT || errno == EFBIG)) {
        record_side(target->recorded ? target : source, result);
    }
}

#define COPY(name, to_at, parameters, arguments)                                                   \
    EXPORTED ssize_t name parameters                                                               \
    {                                                                                              \
        const __auto_type next_function = NEXT(name);                                              \
        struct side source = {.fd = from, .at = from_at}, target = {.fd = to, .at = (to_at)};      \
        begin_side(&source, TRACE_READ, CALLER);                                                   \
        begin_side(&target, TRACE_WRITE, CALLER);                                                  \
        const ssize_t result = next_function arguments;                                            \
        end_copy(&source, &target, result);                                                        \
        return result;                                                                             \
    }

/* `finish` is what ends the event, and may use `event` and `result`. Each is one stretch of code,
 * since a program that does little IO finds all of it out of the cache. */
#define WRAP(type, name, op, parameters, arguments, finish)                                        \
    EXPORTED __attribute__((flatten)) type name parameters                                         \
    {                                                                                              \
        const __auto_type next_function = NEXT(name);                                              \
        struct trace_event event;                                                                  \
        const bool recorded = begin(&event, op, fd, CALLER);                                       \
        const type result = next_function arguments;                                               \
        if (recorded)                                                                              \
            (finish);                                                                              \
        return result;                                                                             \
    }

#define PLAIN(name, op, offset, parameters, arguments)                                             \
    WRAP(ssize_t, name, op, parameters, arguments,                                                 \
         end_plain(&event, result, fd, buffer, size, offset))

#define VECTOR(name, op)                                                                           \
    WRAP(ssize_t, name, op, (int fd, const struct iovec *pieces, int count), (fd, pieces, count),  \
         end_vector(&event, result, fd, pieces, count, AT_POSITION, 0))

#define VECTOR_AT(name, op)                                                                        \
    WRAP(ssize_t, name, op, (int fd, const struct iovec *pieces, int count, off_t at),             \
         (fd, pieces, count, at), end_vector(&event, result, fd, pieces, count, at, 0))

#define VECTOR_WITH_FLAGS(name, op)                                                                \
    WRAP(ssize_t, name, op, (int fd, const struct iovec *pieces, int count, off_t at, int flags),  \
         (fd, pieces, count, at, flags), end_vector(&event, result, fd, pieces, count, at, flags))

/* What _FORTIFY_SOURCE turns reads into. */
ssize_t __read_chk(int fd, void *buffer, size_t size, size_t room);
ssize_t __pread_chk(int fd, void *buffer, size_t size, off_t at, size_t room);
ssize_t __pread64_chk(int fd, void *buffer, size_t size, off_t at, size_t room);

/* clang-format off */
PLAIN(read, TRACE_READ, AT_POSITION, (int fd, void *buffer, size_t size), (fd, buffer, size))
PLAIN(pread, TRACE_READ, at, (int fd, void *buffer, size_t size, off_t at), (fd, buffer, size, at))
PLAIN(pread64, TRACE_READ, at,
      (int fd, void *buffer, size_t size, off_t at), (fd, buffer, size, at))
PLAIN(__read_chk, TRACE_READ, AT_POSITION,
      (int fd, void *buffer, size_t size, size_t room), (fd, buffer, size, room))
PLAIN(__pread_chk, TRACE_READ, at,
      (int fd, void *buffer, size_t size, off_t at, size_t room), (fd, buffer, size, at, room))
PLAIN(__pread64_chk, TRACE_READ, at,
      (int fd, void *buffer, size_t size, off_t at, size_t room), (fd, buffer, size, at, room))
PLAIN(write, TRACE_WRITE, AT_POSITION,
      (int fd, const void *buffer, size_t size), (fd, buffer, size))
PLAIN(pwrite, TRACE_WRITE, at,
      (int fd, const void *buffer, size_t size, off_t at), (fd, buffer, size, at))
PLAIN(pwrite64, TRACE_WRITE, at,
      (int fd, const void *buffer, size_t size, off_t at), (fd, buffer, size, at))

VECTOR(readv, TRACE_READ)
VECTOR(writev, TRACE_WRITE)
VECTOR_AT(preadv, TRACE_READ)
VECTOR_AT(preadv64, TRACE_READ)
VECTOR_AT(pwritev, TRACE_WRITE)
VECTOR_AT(pwritev64, TRACE_WRITE)
VECTOR_WITH_FLAGS(preadv2, TRACE_READ)
VECTOR_WITH_FLAGS(preadv64v2, TRACE_READ)
VECTOR_WITH_FLAGS(pwritev2, TRACE_WRITE)
VECTOR_WITH_FLAGS(pwritev64v2, TRACE_WRITE)

COPY(sendfile, NULL, (int to, int from, off_t *from_at, size_t size), (to, from, from_at, size))
COPY(sendfile64, NULL, (int to, int from, off_t *from_at, size_t size), (to, from, from_at, size))
COPY(splice, to_at, (int from, off_t *from_at, int to, off_t *to_at, size_t size, unsigned flags),
     (from, from_at, to, to_at, size, flags))
COPY(copy_file_range, to_at,
     (int from, off_t *from_at, int to, off_t *to_at, size_t size, unsigned flags),
     (from, from_at, to, to_at, size, flags))

WRAP(int, fsync, TRACE_SYNC, (int fd), (fd), end_sync(&event, result, 0, 0))
WRAP(int, fdatasync, TRACE_SYNC, (int fd), (fd), end_sync(&event, result, 0, 0))
WRAP(int, sync_file_range, TRACE_SYNC, (int fd, off_t at, off_t size, unsigned flags),
     (fd, at, size, flags), end_sync(&event, result, at, size))
/* clang-format on */

/* NOLINTEND(*-reserved-identifier,cert-dcl*,readability-inconsistent-declaration-*) */
