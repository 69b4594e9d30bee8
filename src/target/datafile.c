#include "target/datafile.h"

#include "base/arith.h"
#include "base/file.h"
#include "base/pattern.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SAMPLED_BLOCKS = 9, EXTENTS_A_CALL = 512 };
enum { WINDOW_BYTES = 4 * PATTERN_BLOCK_BYTES };
/* A block of random bytes has at least this many of the 256 values. */
enum { RANDOM_BYTE_VALUES = 250 };

static bool device_size(const char *path, uint64_t *size_bytes, struct error *error)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const bool ok = (fd >= 0 && ioctl(fd, BLKGETSIZE64, size_bytes) == 0) ||
                    fail(error, STATUS_USAGE, "cannot open %s: %s", path, strerror(errno));
    if (fd >= 0)
        close(fd);
    return ok;
}

bool datafile_stat(const char *path, struct datafile *file, struct error *error)
{
    *file = (struct datafile){DATAFILE_MISSING, 0, 0};
    struct stat info;
    if (stat(path, &info) != 0) {
        if (errno != ENOENT)
            return fail(error, STATUS_USAGE, "cannot use %s: %s", path, strerror(errno));
        return lstat(path, &info) != 0 ||
               fail(error, STATUS_USAGE, "%s is a link to nothing; name its target", path);
    }
    if (S_ISDIR(info.st_mode))
        return fail(error, STATUS_USAGE, "%s is a folder; use --dir for it", path);
    if (S_ISBLK(info.st_mode)) {
        file->kind = DATAFILE_DEVICE;
        return device_size(path, &file->size_bytes, error);
    }
    *file =
        (struct datafile){DATAFILE_REGULAR, (uint64_t)info.st_size, (uint64_t)info.st_blocks * 512};
    return S_ISREG(info.st_mode) ||
           fail(error, STATUS_USAGE, "%s is neither a regular file nor a block device", path);
}

/* Without readahead, which would warm the cache for the run. */
static int open_to_peek(const char *path)
{
    const int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0)
        posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
    return fd;
}

static size_t peek(int fd, uint8_t header[PATTERN_HEADER_BYTES], uint64_t offset)
{
    const ssize_t length = pread(fd, header, PATTERN_HEADER_BYTES, (off_t)offset);
    return length < 0 ? 0 : (size_t)length;
}

/* Small writes at random places may miss every header of a window. They leave random bytes, and
 * zeros where the blocks begin. */
static bool is_sparsely_written(const uint8_t *window, size_t length, uint64_t offset)
{
    bool seen[UINT8_MAX + 1] = {0};
    size_t values = 0;
    for (size_t at = 0; at < length; at++) {
        if ((offset + at) % PATTERN_BLOCK_BYTES < sizeof(uint64_t) && window[at] != 0)
            return false;
        values += !seen[window[at]];
        seen[window[at]] = true;
    }
    return values >= RANDOM_BYTE_VALUES;
}

/* gpuio's data has a magic at least every block, wherever its writes began. What it reserved and
 * never wrote is zeros. */
static bool holds_other_data(int fd, uint64_t offset)
{
    uint8_t window[WINDOW_BYTES];
    const ssize_t length = pread(fd, window, sizeof window, (off_t)offset);
    size_t used_bytes = 0;
    for (ssize_t at = 0; at < length; at++) {
        if (pattern_has_magic(window + at, (size_t)(length - at)))
            return false;
        used_bytes += window[at] != 0;
    }
    return used_bytes > PATTERN_BLOCK_BYTES + PATTERN_HEADER_BYTES &&
           !is_sparsely_written(window, (size_t)length, offset);
}

bool datafile_is_own(const char *path)
{
    struct stat info;
    const int fd = stat(path, &info) == 0 && S_ISREG(info.st_mode) ? open_to_peek(path) : -1;
    if (fd < 0)
        return false;
    uint8_t header[PATTERN_HEADER_BYTES];
    bool own = pattern_has_magic(header, peek(fd, header, 0));
    const uint64_t last_window = MAX((uint64_t)info.st_size, WINDOW_BYTES) - WINDOW_BYTES;
    for (uint64_t i = 0; own && i < SAMPLED_BLOCKS; i++)
        own = !holds_other_data(fd, last_window - last_window / SAMPLED_BLOCKS * i);
    close(fd);
    return own;
}

/* SEEK_HOLE takes an unwritten extent for data once its zeros are in the page cache. */
static uint64_t first_unwritten(int fd, struct byte_range range, uint32_t flags)
{
    struct fiemap *map = xcalloc(1, sizeof *map + EXTENTS_A_CALL * sizeof *map->fm_extents);
    uint64_t found = range.end;
    for (uint64_t at = range.start; at < found;) {
        *map = (struct fiemap){.fm_start = at,
                               .fm_length = range.end - at,
                               .fm_flags = flags,
                               .fm_extent_count = EXTENTS_A_CALL};
        if (ioctl(fd, FS_IOC_FIEMAP, map) != 0 || map->fm_mapped_extents == 0)
            break;
        const uint64_t before = at;
        for (const struct fiemap_extent *extent = map->fm_extents;
             extent < map->fm_extents + map->fm_mapped_extents; extent++) {
            if (extent->fe_flags & FIEMAP_EXTENT_UNWRITTEN)
                found = MIN(found, MAX((uint64_t)extent->fe_logical, range.start));
            at = extent->fe_logical + extent->fe_length;
        }
        if (at <= before)
            break;
    }
    free(map);
    return found;
}

uint64_t datafile_first_hole(const char *path, struct byte_range range)
{
    const int fd = open_to_peek(path);
    if (fd < 0)
        return range.end;
    const off_t hole = lseek(fd, (off_t)range.start, SEEK_HOLE);
    if (hole >= 0)
        range.end = MIN(range.end, (uint64_t)hole);
    /* An extent is also unwritten while its data waits in the cache, so flush and look again. */
    if (first_unwritten(fd, range, 0) < range.end)
        range.end = first_unwritten(fd, range, FIEMAP_FLAG_SYNC);
    close(fd);
    return range.end;
}

/* The first block from `offset` on that is no hole, so that a sparsely written file is known too.
 */
static uint64_t next_data(int fd, uint64_t offset, struct byte_range range)
{
    const off_t data = lseek(fd, (off_t)offset, SEEK_DATA);
    return data < 0 || (uint64_t)data >= range.end ? offset
                                                   : round_up((uint64_t)data, PATTERN_BLOCK_BYTES);
}

bool datafile_identify(const char *path, struct byte_range range, struct pattern *pattern)
{
    const int fd = open_to_peek(path);
    if (fd < 0)
        return false;
    const uint64_t first = range.start / PATTERN_BLOCK_BYTES;
    const uint64_t blocks = div_round_up(range.end, PATTERN_BLOCK_BYTES) - first,
                   samples = MIN(blocks, SAMPLED_BLOCKS);
    struct pattern seen[SAMPLED_BLOCKS];
    size_t seen_count = 0, most_votes = 0;
    for (uint64_t i = 0; i < samples; i++) {
        uint8_t header[PATTERN_HEADER_BYTES];
        uint64_t named_offset = 0;
        const size_t length = peek(
            fd, header, next_data(fd, (first + blocks * i / samples) * PATTERN_BLOCK_BYTES, range));
        if (!pattern_read_header(header, length, &seen[seen_count], &named_offset))
            continue;
        const struct pattern *latest = &seen[seen_count++];
        size_t votes = 0;
        for (size_t j = 0; j < seen_count; j++)
            votes += seen[j].kind == latest->kind && seen[j].seed == latest->seed &&
                     seen[j].file == latest->file;
        if (votes > most_votes || (votes == most_votes && pattern->kind == PATTERN_FILLER))
            most_votes = votes, *pattern = *latest;
    }
    close(fd);
    return most_votes > 0;
}

static int32_t alignment_of(int fd)
{
    int sector_bytes = 0;
    struct statx info;
#ifdef STATX_DIOALIGN /* in the headers from Linux 6.1 */
    if (statx(fd, "", AT_EMPTY_PATH, STATX_DIOALIGN, &info) == 0 && info.stx_mask & STATX_DIOALIGN)
        return (int32_t)MAX(info.stx_dio_offset_align, info.stx_dio_mem_align);
#endif
    const bool device =
        statx(fd, "", AT_EMPTY_PATH, STATX_TYPE, &info) == 0 && S_ISBLK(info.stx_mode);
    return device && ioctl(fd, BLKSSZGET, &sector_bytes) == 0 ? sector_bytes : DIRECT_ALIGN_UNKNOWN;
}

int32_t datafile_direct_alignment(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECT | O_NONBLOCK | O_CLOEXEC); /* it may be a FIFO */
    if (fd < 0 && errno == ENOENT) {
        char *folder = file_existing_folder(path);
        fd = open(folder, O_TMPFILE | O_RDWR | O_DIRECT | O_CLOEXEC, 0600);
        const int cause = errno;
        free(folder);
        errno = cause;
    }
    if (fd < 0)
        return errno == EINVAL ? DIRECT_REFUSED : DIRECT_ALIGN_UNKNOWN;
    const int32_t alignment = alignment_of(fd);
    close(fd);
    return alignment;
}
