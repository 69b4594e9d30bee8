#include "doctor/probe_file.h"

#include "base/alloc.h"
#include "base/arith.h"
#include "base/pattern_word.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SPECIMEN_BYTES = 16 * SPECIMEN_BLOCK_BYTES, ENTRY_LIMIT = 1000 };

/* O_NONBLOCK makes a file under another program's lease fail at once, and not wait for it. */
static bool open_named(struct specimen *specimen)
{
    specimen->fd = open(specimen->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const off_t size = specimen->fd < 0 ? 0 : lseek(specimen->fd, 0, SEEK_END);
    const uint64_t bytes = (uint64_t)MIN(MAX(size, 0), SPECIMEN_BYTES);
    specimen->size_bytes = bytes - bytes % SPECIMEN_BLOCK_BYTES;
    return specimen->fd >= 0;
}

/* Passes over links and mounts, which lead elsewhere, and over files with few blocks on the drive:
 * holes need no device, and an archived file would be fetched back. */
static bool open_entry(struct specimen *specimen, const char *folder, dev_t device,
                       const char *name)
{
    struct stat info;
    snprintf(specimen->path, sizeof specimen->path, "%s/%s", strcmp(folder, "/") ? folder : "",
             name);
    if (lstat(specimen->path, &info) != 0 || !S_ISREG(info.st_mode) || info.st_dev != device ||
        info.st_size < SPECIMEN_BYTES || info.st_blocks * SECTOR_BYTES < SPECIMEN_BYTES ||
        !open_named(specimen))
        return false;
    if (lseek(specimen->fd, 0, SEEK_HOLE) >= SPECIMEN_BYTES)
        return true;
    specimen_close(specimen);
    return false;
}

static bool open_any(struct specimen *specimen, const char *folder, dev_t device)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return false;
    bool found = false;
    const struct dirent *entry = NULL;
    for (int i = 0; !found && i < ENTRY_LIMIT && (entry = readdir(entries)); i++)
        found = open_entry(specimen, folder, device, entry->d_name);
    closedir(entries);
    return found;
}

static void keep_time(const char *folder, const struct stat *before)
{
    utimensat(AT_FDCWD, folder, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, before->st_mtim}, 0);
}

/* It needs a name, since cuFile opens it again by that. */
static bool make_own(struct specimen *specimen, const char *folder)
{
    uint64_t words[SPECIMEN_BYTES / sizeof(uint64_t)];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = pattern_word((struct pattern){.kind = PATTERN_FILLER}, i);
    snprintf(specimen->path, sizeof specimen->path, "%s/gpuio-doctor-XXXXXX", folder);
    struct stat before;
    specimen->fd = stat(folder, &before) == 0 ? mkostemp(specimen->path, O_CLOEXEC) : -1;
    if (specimen->fd < 0)
        return false;
    keep_time(folder, &before);
    specimen->size_bytes = SPECIMEN_BYTES;
    specimen->own = true;
    errno = ENOSPC; /* what a short write means */
    return write(specimen->fd, words, sizeof words) == sizeof words && fdatasync(specimen->fd) == 0;
}

static void remove_own(const struct specimen *specimen)
{
    char copy[PATH_MAX];
    const char *folder = dirname(memcpy(copy, specimen->path, sizeof copy));
    struct stat before;
    if (stat(folder, &before) == 0 && unlink(specimen->path) == 0)
        keep_time(folder, &before);
}

static bool open_in_folder(struct specimen *specimen, const char *folder, dev_t device,
                           struct error *error)
{
    if (open_any(specimen, folder, device) || make_own(specimen, folder))
        return true;
    error_set(error, STATUS_USAGE,
              "%s holds no readable file of %s or more, and takes no new one (%s)", folder,
              format_bytes(SPECIMEN_BYTES).text, strerror(errno));
    specimen_close(specimen);
    return false;
}

bool specimen_open(struct specimen *specimen, const char *path, struct error *error)
{
    *specimen = (struct specimen){.fd = -1};
    struct stat info;
    if (stat(path, &info) != 0)
        return fail(error, STATUS_USAGE, "cannot look at %s: %s", path, strerror(errno));
    if (S_ISDIR(info.st_mode))
        return open_in_folder(specimen, path, info.st_dev, error);
    if (!S_ISREG(info.st_mode) && !S_ISBLK(info.st_mode))
        return fail(error, STATUS_USAGE, "%s is no file, folder or block device", path);
    snprintf(specimen->path, sizeof specimen->path, "%s", path);
    if (!open_named(specimen))
        return fail(error, STATUS_USAGE, "cannot open %s: %s", path, strerror(errno));
    if (specimen->size_bytes)
        return true;
    specimen_close(specimen);
    char real[PATH_MAX];
    const char *folder = S_ISREG(info.st_mode) && realpath(path, real) ? dirname(real) : NULL;
    struct stat folder_info;
    if (!folder || stat(folder, &folder_info) != 0 || folder_info.st_dev != info.st_dev)
        return fail(error, STATUS_USAGE, "%s is smaller than one block", path);
    return open_in_folder(specimen, folder, info.st_dev, error);
}

void specimen_close(struct specimen *specimen)
{
    if (specimen->fd >= 0)
        close(specimen->fd);
    if (specimen->fd >= 0 && specimen->own)
        remove_own(specimen);
    specimen->fd = -1;
}
