/* Files are reached by bare system calls: the preloaded library replaces libc's functions, and
 * those are points of cancellation. No descriptor stays open, since programs close or count them.
 */
#include "trace/writer.h"

#include "base/arith.h"
#include "base/clock.h"
#include "trace/place.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { POPULATE_WRITE = 23 }; /* from Linux 5.14, and not in older headers */

static int open_file(const char *path, int flags)
{
    return (int)syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC | flags, 0666);
}

/* Writing past the process's limit would raise SIGXFSZ. */
static bool may_write_up_to(uint64_t end_bytes)
{
    struct rlimit limit;
    errno = EFBIG;
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || end_bytes <= limit.rlim_cur;
}

static bool map_header(struct trace_sink *sink, uint64_t session)
{
    const int fd = open_file(sink->path, 0);
    if (fd < 0)
        return false;
    struct stat status;
    struct trace_header *header = MAP_FAILED;
    errno = ENODATA;
    if (fstat(fd, &status) == 0 && status.st_size >= TRACE_BLOCK_BYTES)
        header = mmap(NULL, sizeof *header, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    syscall(SYS_close, fd);
    if (header == MAP_FAILED)
        return false;
    if (header->magic != TRACE_MAGIC || header->session != session) {
        munmap(header, sizeof *header);
        errno = ESTALE;
        return false;
    }
    sink->header = header;
    sink->inode = status.st_ino;
    return true;
}

/* Moves the sink to the file with that suffix, which the first process to come makes. */
static bool join_part(struct trace_sink *sink, size_t stem_bytes, const char *suffix,
                      struct trace_header *own)
{
    enum { WAIT_MS = 1000 };
    trace_sink_close(sink);
    own->suffix_bytes = (uint32_t)strlen(suffix);
    if (stem_bytes + own->suffix_bytes >= sizeof sink->path || !may_write_up_to(sizeof *own))
        return false;
    memcpy(sink->path + stem_bytes, suffix, own->suffix_bytes + 1);
    const int fd = open_file(sink->path, O_CREAT | O_EXCL);
    if (fd >= 0) {
        syscall(SYS_write, fd, own, sizeof *own);
        syscall(SYS_close, fd);
    }
    for (int waited_ms = 0; !map_header(sink, own->session); waited_ms++) {
        if (fd >= 0 || errno != ENODATA || waited_ms == WAIT_MS)
            return false;
        nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS}, NULL);
    }
    return strcmp(sink->header->host, own->host) == 0;
}

/* Only processes of one host can share a mapping, and each rank has a file of its own. */
static bool choose_part(struct trace_sink *sink)
{
    struct trace_header own;
    memcpy(&own, sink->header, sizeof own);
    trace_header_localize(&own);
    if (strcmp(own.host, sink->header->host) == 0) {
        if (own.rank < 0 || own.rank == sink->header->rank)
            return true;
        sink->header->rank_count = own.rank_count;
    }
    const size_t stem_bytes = strlen(sink->path) - own.suffix_bytes;
    char suffix[sizeof own.host + sizeof TRACE_HOST_SUFFIX];
    snprintf(suffix, sizeof suffix, TRACE_RANK_SUFFIX "%d", own.rank);
    if (own.rank >= 0 && join_part(sink, stem_bytes, suffix, &own))
        return true;
    own.rank = -1;
    snprintf(suffix, sizeof suffix, TRACE_HOST_SUFFIX "%s", own.host);
    return join_part(sink, stem_bytes, suffix, &own);
}

bool trace_sink_open(struct trace_sink *sink, const struct trace_ticket *ticket)
{
    const int saved_errno = errno;
    memcpy(sink->path, ticket->path, sizeof sink->path);
    if (!map_header(sink, ticket->session) || !choose_part(sink)) {
        trace_sink_close(sink);
        return false;
    }
    sink->header->process_count++;
    errno = saved_errno;
    return true;
}

void trace_sink_close(struct trace_sink *sink)
{
    if (sink->header)
        munmap(sink->header, sizeof *sink->header);
    sink->header = NULL;
}

/* Pages may be larger than blocks. */
static size_t page_slack_bytes(uint64_t position)
{
    return position % (uint64_t)getpagesize();
}

void trace_writer_close(struct trace_writer *writer)
{
    if (writer->chunk) {
        writer->chunk->sealed = true;
        const size_t slack_bytes = page_slack_bytes((uintptr_t)writer->chunk);
        munmap((char *)writer->chunk - slack_bytes, writer->chunk_bytes + slack_bytes);
    }
    writer->chunk = NULL;
    writer->record_count = writer->capacity = 0;
}

/* Takes the next part of the file; near the limit it is smaller than was asked. */
static bool reserve(struct trace_header *header, struct trace_chunk *chunk, uint32_t least_bytes)
{
    uint64_t end_bytes = header->end_bytes;
    do {
        if (end_bytes + chunk->size_bytes > header->limit_bytes)
            chunk->size_bytes = least_bytes;
        if (end_bytes + chunk->size_bytes > header->limit_bytes) {
            header->stop_errno = EFBIG;
            return false;
        }
        if (!may_write_up_to(end_bytes + chunk->size_bytes))
            return false;
    } while (!atomic_compare_exchange_weak(&header->end_bytes, &end_bytes,
                                           end_bytes + chunk->size_bytes));
    chunk->offset_bytes = end_bytes;
    return true;
}

/* The whole chunk is written before it is mapped: a full disk then fails this write, where a store
 * into a hole would raise SIGBUS. */
static struct trace_chunk *lay_out(struct trace_header *header, int fd, struct trace_chunk *chunk)
{
    static char zeros[TRACE_LARGEST_CHUNK_BYTES];
    const struct iovec pieces[] = {{chunk, sizeof *chunk},
                                   {zeros, chunk->size_bytes - sizeof *chunk}};
    const long written_bytes = syscall(SYS_pwritev, fd, pieces, 2, chunk->offset_bytes, 0L);
    if (written_bytes != chunk->size_bytes) {
        header->stop_errno = written_bytes < 0 ? errno : ENOSPC;
        return NULL;
    }
    const size_t slack_bytes = page_slack_bytes(chunk->offset_bytes);
    char *start = mmap(NULL, chunk->size_bytes + slack_bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
                       fd, (off_t)(chunk->offset_bytes - slack_bytes));
    if (start == MAP_FAILED)
        return NULL;
    madvise(start, chunk->size_bytes + slack_bytes, POPULATE_WRITE); /* cheaper than faults */
    return (struct trace_chunk *)(start + slack_bytes);
}

/* Chunks double, so that a brief thread costs one block and a busy one few system calls. */
static bool take_chunk(struct trace_writer *writer, uint32_t record_count)
{
    struct trace_sink *sink = writer->sink;
    const uint32_t least_bytes = (uint32_t)round_up(
        sizeof(struct trace_chunk) + record_count * sizeof(struct trace_record), TRACE_BLOCK_BYTES);
    const uint32_t wanted_bytes = MAX(2 * writer->chunk_bytes, least_bytes);
    struct trace_chunk chunk = {.magic = TRACE_CHUNK_MAGIC,
                                .size_bytes = MIN(wanted_bytes, TRACE_LARGEST_CHUNK_BYTES),
                                .pid = (uint32_t)getpid(),
                                .tid = (uint32_t)syscall(SYS_gettid)};
    trace_writer_close(writer);
    const int fd = open_file(sink->path, 0);
    if (fd < 0)
        return false;
    struct stat status;
    if (fstat(fd, &status) == 0 && status.st_ino == sink->inode &&
        reserve(sink->header, &chunk, least_bytes))
        writer->chunk = lay_out(sink->header, fd, &chunk);
    syscall(SYS_close, fd);
    if (!writer->chunk)
        return false;
    writer->chunk_bytes = chunk.size_bytes;
    writer->capacity = trace_chunk_capacity(chunk.size_bytes);
    return true;
}

static __attribute__((noinline)) bool renew(struct trace_writer *writer, uint32_t record_count)
{
    /* A failure such as a lack of descriptors may pass, but trying at every event is slow. */
    enum { ATTEMPTS_TO_SKIP = 63 };
    if (writer->sink->header->stop_errno)
        return false;
    if (writer->attempts_to_skip) {
        writer->attempts_to_skip--;
        return false;
    }
    const int saved_errno = errno;
    const bool ok = take_chunk(writer, record_count);
    writer->attempts_to_skip = ok ? 0 : ATTEMPTS_TO_SKIP;
    errno = saved_errno;
    return ok;
}

static struct trace_record *make_room(struct trace_writer *writer, uint32_t record_count)
{
    if (writer->record_count + record_count > writer->capacity && !renew(writer, record_count))
        return NULL;
    return (struct trace_record *)(writer->chunk + 1) + writer->record_count;
}

static void publish(struct trace_writer *writer, uint32_t record_count)
{
    writer->record_count += record_count;
    atomic_store_explicit(&writer->chunk->record_count, writer->record_count, memory_order_release);
}

uint32_t trace_writer_name(struct trace_writer *writer, const char *path)
{
    /* A slot of the cache holds a file's number in these bits, and its hash above them. */
    const uint64_t file_mask = (1 << 24) - 1;
    const size_t length = strnlen(path, PATH_MAX);
    const uint64_t hash = trace_hash(0, path, length) | UINT64_C(1) << 63;
    _Atomic uint64_t *slot = &writer->sink->recent_names[hash % TRACE_NAME_CACHE_SLOTS];
    const uint64_t recent = *slot;
    if ((recent ^ hash) <= file_mask)
        return (uint32_t)(recent & file_mask);
    struct trace_record *record = make_room(writer, 1 + trace_name_records(length));
    if (!record)
        return TRACE_NO_FILE;
    const uint32_t file = writer->sink->header->name_count++;
    *record = (struct trace_record){.op = TRACE_OP_NAME, .file = file, .size_bytes = length};
    memcpy(record + 1, path, length);
    publish(writer, 1 + trace_name_records(length));
    if (file <= file_mask)
        *slot = (hash & ~file_mask) | file;
    return file;
}

static struct trace_tally *tally(struct trace_writer *writer)
{
    if (!writer->tid)
        writer->tid = (uint32_t)syscall(SYS_gettid);
    return &writer->sink->header->tallies[writer->tid % TRACE_TALLIES];
}

void trace_writer_add(struct trace_writer *writer, const struct trace_event *event)
{
    const struct trace_header *header = writer->sink->header;
    if (header->filters && event->result >= 0 &&
        (event->duration_ns < header->slow_ns || event->duration_ns == TRACE_UNTIMED)) {
        tally(writer)->filtered++;
        return;
    }
    struct trace_record *record = make_room(writer, 1);
    if (!record) {
        tally(writer)->dropped++;
        return;
    }
    *record = (struct trace_record){event->start_ns,     event->duration_ns,
                                    event->offset_bytes, event->size_bytes,
                                    event->result,       event->file,
                                    event->gpu,          event->op,
                                    event->api,          event->buffer_unaligned};
    publish(writer, 1);
}
