#include "run/layout.h"

#include "base/arith.h"
#include "base/clock.h"
#include "base/interrupt.h"
#include "base/pattern.h"
#include "base/terminal.h"
#include "gpu/buffer.h"
#include "run/datafile.h"
#include "run/load.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHUNK_BYTES (4 * MIB)
#define REDRAW_NS (100 * NS_PER_MS)
enum { THREAD_LIMIT = 16, THREAD_FLOOR = 4 };

struct layout {
    const struct layout_file *files;
    const char **partial_paths;
    uint64_t total_bytes, start_ns;
    _Atomic uint64_t done_bytes;

    pthread_mutex_t lock; /* for the rest */
    size_t next_file;
    uint64_t next_offset, chunks_left, drawn_ns;
    bool show_progress, failed;
    struct error error;
};

static bool io_failed(const char *operation, const char *path, struct error *error)
{
    const int cause = errno;
    return fail(error, STATUS_FAILED, "cannot %s %s: %s%s", operation, path, strerror(cause),
                cause == ENOSPC || cause == EDQUOT ? "; free some space, or lower --size" : "");
}

static bool write_all(int fd, const uint8_t *bytes, size_t size_bytes, uint64_t offset)
{
    for (size_t done = 0; done < size_bytes;) {
        const ssize_t moved = pwrite(fd, bytes + done, size_bytes - done, (off_t)(offset + done));
        if (moved <= 0)
            return false;
        done += (size_t)moved;
    }
    return true;
}

bool layout_reserve(const char *path, uint64_t size_bytes, struct error *error)
{
    const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        return io_failed("create", path, error);
    const uint64_t magic = PATTERN_MAGIC_FILLER;
    const bool is_empty = lseek(fd, 0, SEEK_END) == 0;
    /* The flush keeps a dirty page from meeting the O_DIRECT writes that follow. */
    bool ok = !is_empty ||
              (write_all(fd, (const uint8_t *)&magic, MIN(sizeof magic, size_bytes), 0) &&
               sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER) == 0);
    if (ok && fallocate(fd, 0, 0, (off_t)size_bytes) != 0)
        ok = errno == EOPNOTSUPP && ftruncate(fd, (off_t)size_bytes) == 0;
    if (!ok)
        io_failed("make room for", path, error);
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    close(fd);
    return ok;
}

static uint64_t chunks_of(const struct layout_file *file)
{
    return MAX(div_round_up(file->size_bytes, CHUNK_BYTES), 1);
}

static void draw_progress(struct layout *layout)
{
    const uint64_t now_ns = clock_ns();
    if (!layout->show_progress || now_ns - layout->drawn_ns < REDRAW_NS)
        return;
    layout->drawn_ns = now_ns;
    const double done_bytes = (double)layout->done_bytes;
    progress_show(done_bytes / (double)layout->total_bytes, "laying out %s, %s",
                  format_bytes((double)layout->total_bytes).text,
                  format_rate(done_bytes / to_seconds(now_ns - layout->start_ns)).text);
}

/* `problem` is what went wrong with the caller's last chunk, or NULL. */
static bool claim_chunk(struct layout *layout, const struct error *problem, size_t *file,
                        uint64_t *offset)
{
    pthread_mutex_lock(&layout->lock);
    if (problem && !layout->failed)
        layout->error = *problem, layout->failed = true;
    const bool claimed = !layout->failed && !interrupt_signal() && layout->chunks_left > 0;
    if (claimed) {
        layout->chunks_left--;
        *file = layout->next_file;
        *offset = layout->next_offset;
        layout->next_offset += CHUNK_BYTES;
        if (layout->next_offset >= layout->files[*file].size_bytes)
            layout->next_file++, layout->next_offset = 0;
        draw_progress(layout);
    }
    pthread_mutex_unlock(&layout->lock);
    return claimed;
}

static bool write_chunk(struct layout *layout, size_t index, uint64_t offset, uint8_t *bytes,
                        struct error *error)
{
    const struct layout_file *file = &layout->files[index];
    const size_t size_bytes = MIN(CHUNK_BYTES, file->size_bytes - offset);
    pattern_fill(bytes, size_bytes, file->pattern, offset);
    int fd = size_bytes == CHUNK_BYTES
                 ? open(layout->partial_paths[index], O_WRONLY | O_DIRECT | O_CLOEXEC)
                 : -1;
    if (fd < 0)
        fd = open(layout->partial_paths[index], O_WRONLY | O_CLOEXEC);
    const bool ok = (fd >= 0 && write_all(fd, bytes, size_bytes, offset)) ||
                    io_failed("lay out", file->path, error);
    if (fd >= 0)
        close(fd);
    layout->done_bytes += size_bytes;
    return ok;
}

static void *write_chunks(void *argument)
{
    struct layout *layout = argument;
    struct error error;
    struct buffer buffer;
    bool ok = buffer_alloc(&buffer, MEMORY_MMAP, CHUNK_BYTES, &error);
    size_t file = 0;
    uint64_t offset = 0;
    while (claim_chunk(layout, ok ? NULL : &error, &file, &offset))
        ok = write_chunk(layout, file, offset, buffer.base, &error);
    buffer_free(&buffer);
    return NULL;
}

static bool write_in_parallel(struct layout *layout, struct error *error)
{
    cpu_set_t cpus;
    const uint64_t cores =
        sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (uint64_t)CPU_COUNT(&cpus) : THREAD_LIMIT;
    const uint64_t wanted = MIN(MIN(MAX(cores, THREAD_FLOOR), THREAD_LIMIT),
                                div_round_up(layout->total_bytes, CHUNK_BYTES));
    pthread_t helpers[THREAD_LIMIT];
    size_t started = 0;
    while (started + 1 < wanted &&
           pthread_create(&helpers[started], NULL, write_chunks, layout) == 0)
        started++;
    write_chunks(layout);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
    if (layout->failed)
        *error = layout->error;
    else if (interrupt_signal())
        error_set(error, STATUS_FAILED, "interrupted while laying out %s", layout->files[0].path);
    return !layout->failed && !interrupt_signal();
}

static bool start_partial(const char *path, uint64_t size_bytes, struct error *error)
{
    struct stat info;
    if (lstat(path, &info) == 0 &&
        !(S_ISREG(info.st_mode) && (info.st_size == 0 || datafile_is_own(path))))
        return fail(error, STATUS_FAILED, "%s is in the way, and is not gpuio's; move it", path);
    unlink(path);
    if (layout_reserve(path, size_bytes, error))
        return true;
    unlink(path);
    return false;
}

static bool make_durable(const char *partial_path, const char *path, struct error *error)
{
    const int fd = open(partial_path, O_WRONLY | O_CLOEXEC);
    const bool durable = (fd >= 0 && fsync(fd) == 0) || io_failed("fsync", path, error);
    if (fd >= 0) {
        posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
        close(fd);
    }
    return durable;
}

static bool give_name(const char *partial_path, const char *path, struct error *error)
{
    if (access(path, F_OK) == 0)
        return fail(error, STATUS_FAILED, "%s appeared while gpuio was laying it out, and is kept",
                    path);
    return rename(partial_path, path) == 0 || io_failed("name", path, error);
}

static uint64_t total_bytes(const struct layout_file *files, size_t count)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += files[i].size_bytes;
    return bytes;
}

void layout_announce(const struct layout_file *files, size_t count)
{
    char more[48] = "";
    if (count > 1)
        snprintf(more, sizeof more, " and %zu more", count - 1);
    terminal_say(STYLE_DIM, "note", "laying out %s%s, %s", files->path, more,
                 format_bytes((double)total_bytes(files, count)).text);
}

bool layout_begin(const struct layout_file *files, size_t count, struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        char *partial_path = xasprintf("%s" PARTIAL_SUFFIX, files[i].path);
        const bool started = start_partial(partial_path, files[i].size_bytes, error);
        free(partial_path);
        if (!started) {
            layout_end(files, i, false, error);
            return false;
        }
    }
    return true;
}

/* A part is one stretch of all the chunks, so that ranks seldom meet in a stripe or a lock. */
static void seek_part(struct layout *layout, size_t count, uint32_t part, uint32_t parts)
{
    uint64_t chunks = 0;
    for (size_t i = 0; i < count; i++)
        chunks += chunks_of(&layout->files[i]);
    uint64_t skipped = share_edge(chunks, part, parts);
    layout->chunks_left = share_edge(chunks, part + 1, parts) - skipped;
    while (layout->chunks_left && skipped >= chunks_of(&layout->files[layout->next_file]))
        skipped -= chunks_of(&layout->files[layout->next_file++]);
    layout->next_offset = layout->chunks_left ? skipped * CHUNK_BYTES : 0;
}

bool layout_fill(const struct layout_file *files, size_t count, uint32_t part, uint32_t parts,
                 bool show_progress, struct error *error)
{
    struct arena arena = {0};
    struct layout layout = {.files = files,
                            .partial_paths = arena_alloc(&arena, count, sizeof(const char *)),
                            .total_bytes = div_round_up(total_bytes(files, count), parts),
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .show_progress = show_progress,
                            .start_ns = clock_ns()};
    layout.drawn_ns = layout.start_ns;
    for (size_t i = 0; i < count; i++)
        layout.partial_paths[i] = arena_printf(&arena, "%s" PARTIAL_SUFFIX, files[i].path);
    seek_part(&layout, count, part, parts);
    const size_t first = layout.next_file;
    bool ok = write_in_parallel(&layout, error);
    for (size_t i = first; ok && i < layout.next_file + (layout.next_offset > 0); i++)
        ok = make_durable(layout.partial_paths[i], files[i].path, error);
    progress_clear();
    arena_free(&arena);
    return ok;
}

size_t layout_end(const struct layout_file *files, size_t count, bool filled, struct error *error)
{
    size_t named = 0;
    for (size_t i = 0; i < count; i++) {
        char *partial_path = xasprintf("%s" PARTIAL_SUFFIX, files[i].path);
        if (filled && named == i && give_name(partial_path, files[i].path, error))
            named++;
        else
            unlink(partial_path);
        free(partial_path);
    }
    return named;
}
