#include "dataset/safety.h"

#include "base/text.h"
#include "topo/in_use.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* gpuio makes the folder of --dir, but nothing above it: that is more likely a missing mount. */
static bool check_creatable(const struct job *job, const char *path, struct error *error)
{
    char copy[PATH_MAX], real[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    const char *folder = dirname(copy);
    if (job->options.dir && access(job->options.dir, F_OK) != 0 && errno == ENOENT) {
        snprintf(copy, sizeof copy, "%s", job->options.dir);
        folder = dirname(copy);
    }
    if (!realpath(folder, real) || access(real, W_OK | X_OK) != 0)
        return fail(error, STATUS_USAGE, "cannot create %s: folder %s: %s", path, folder,
                    strerror(errno));
    if (strcmp(real, "/dev") == 0 || (starts_with(real, "/dev/") && !starts_with(real, "/dev/shm")))
        return fail(error, STATUS_USAGE, "there is no device %s; see `lsblk`", path);
    return true;
}

static bool check_device_is_free(const char *path, struct error *error)
{
    const int fd = open(path, O_RDONLY | O_EXCL | O_CLOEXEC);
    if (fd >= 0)
        return close(fd) == 0;
    return fail(error, STATUS_USAGE, "will not write to %s: %s", path,
                errno == EBUSY
                    ? "it is mounted or in use; write to a file on it, or release it first"
                    : strerror(errno));
}

static bool check_not_served(const char *path, struct error *error)
{
    struct arena arena = {0};
    const char *reason = in_use_reason(&arena, path);
    const bool ok = !reason || fail(error, STATUS_USAGE, "will not write to %s: %s", path, reason);
    arena_free(&arena);
    return ok;
}

bool safety_check_access(const struct job *job, const char *path, const struct datafile *file,
                         struct error *error)
{
    const bool writes = options_read_percent(&job->options) < 100;
    if (file->kind == DATAFILE_MISSING)
        return check_creatable(job, path, error);
    if (access(path, writes ? R_OK | W_OK : R_OK) != 0)
        return fail(error, STATUS_USAGE, "cannot %s %s: %s", writes ? "write" : "read", path,
                    strerror(errno));
    if (!writes)
        return true;
    if (!check_not_served(path, error))
        return false;
    if (file->kind == DATAFILE_DEVICE)
        return check_device_is_free(path, error) &&
               (job->options.overwrite || fail(error, STATUS_USAGE,
                                               "%s is a block device, and writing destroys what is "
                                               "on it; add --overwrite to do so",
                                               path));
    return job->options.overwrite || file->size_bytes == 0 || datafile_is_own(path) ||
           fail(error, STATUS_USAGE,
                "%s holds data that gpuio did not create; add --overwrite to write over it, or "
                "name another file",
                path);
}

static bool check_holes(struct job *job, const char *path, struct byte_range range,
                        struct arena *arena, struct error *error)
{
    const uint64_t hole = datafile_first_hole(path, range);
    if (hole >= range.end)
        return true;
    job->holes = arena_printf(arena,
                              "%s has holes or unwritten extents, the first at offset %" PRIu64
                              ", and reading those does not touch the storage",
                              path, hole);
    return job->options.allow == ALLOW_HOLES ||
           fail(error, STATUS_USAGE, "%s; %s, or add --allow holes", job->holes,
                job->options.verify
                    ? "if it was ever written in full, that data is lost; look into it"
                : datafile_is_own(path)
                    ? "write it in full, or remove it with `gpuio clean` to have it laid out anew"
                    : "write it in full first");
}

bool safety_check_content(struct job *job, size_t file, struct arena *arena, struct error *error)
{
    const char *path = job->files.items[file];
    const struct byte_range range = job_file_range(job, file);
    if (!check_holes(job, path, range, arena, error))
        return false;
    if (!job->options.verify || job->options.model || job->options.data_format != DATA_GPUIO)
        return true;
    const bool known = datafile_identify(path, range, &job->patterns[file]);
    return (known && job->patterns[file].kind == PATTERN_VERIFIABLE) ||
           fail(error, STATUS_USAGE, "--verify: %s %s, so it cannot be checked; %s", path,
                known ? "was written with --fill once" : "does not hold gpuio's pattern",
                job->options.replay ? "run `gpuio clean` first, or use another --dir"
                                    : "write it with --rw write first");
}

bool safety_choose_direct(struct job *job, struct arena *arena, struct error *error)
{
    struct options *options = &job->options;
    const bool insists = job->asked.direct == TOGGLE_ON || options->poll == POLL_IO;
    options->direct = TOGGLE_OFF;
    job->direct_align_bytes = 0;
    if (job->asked.direct == TOGGLE_OFF || job_engine_has(job, ENGINE_MAPS))
        return true;
    const char *path = job->files.items[0];
    const int32_t needed = datafile_direct_alignment(path);
    /* Where the kernel does not say, auto takes the safe guess, and `on` the benefit of the doubt.
     */
    const uint32_t align_bytes = needed > 0 ? (uint32_t)needed : insists ? 512 : 4096;
    const bool through_cufile = job_engine_has(job, ENGINE_CUFILE);
    const double unaligned_share =
        job->script ? (double)job->script->unaligned_bytes / (double)job->script->bytes : 0;
    const bool aligned =
        through_cufile || (job->script ? insists || unaligned_share < 0.5
                                       : options_alignment_bits(options) % align_bytes == 0);
    if (needed != DIRECT_REFUSED && aligned) {
        if (unaligned_share >= 0.01 && !through_cufile)
            job_note(job, arena,
                     "up to %.0f%% of the bytes are unaligned, and go through the page cache",
                     unaligned_share * 100);
        options->direct = TOGGLE_ON;
        job->direct_align_bytes = align_bytes;
        return true;
    }
    if (needed == DIRECT_REFUSED)
        error_set(error, STATUS_USAGE, "the file system of %s does not take O_DIRECT",
                  job_target(job));
    else if (job->script)
        error_set(error, STATUS_USAGE,
                  "%.0f%% of the bytes are in requests that O_DIRECT does not take",
                  unaligned_share * 100);
    else
        error_set(error, STATUS_USAGE,
                  "O_DIRECT on %s needs --bs, --align and --offset in multiples of %" PRIu32,
                  job_target(job), align_bytes);
    if (insists) {
        error_append(error, "; use --direct off");
        return false;
    }
    job_note(job, arena, "using the page cache: %s", error->text);
    return true;
}
