/*
 * Keeps the gpuio commands of one host off each other's data files. Readers share a file; a writer,
 * a layout and a removal each have it alone. The kernel drops the locks when the process ends.
 * Where a file system has no locks, every request is granted.
 */
#pragma once

#include "base/alloc.h"
#include "target/target_type.h"

#include <jansson.h>
#include <stdint.h>

enum file_use { USE_READ, USE_WRITE, USE_LAYOUT, FILE_USES };

/* A zeroed one is empty. Its own requests never conflict. */
struct file_locks {
    struct arena arena;
    struct locked_folder *folders;
    size_t folder_count;
    json_t *folder_numbers, *requested; /* tables: by the folder's path, and by use and path */
};

/* Lists the file, which need not exist. One in a folder that does not exist is passed over. */
void file_locks_request(struct file_locks *locks, const char *path, enum file_use use);
/* Refuses a request that conflicts with another process, and names that. Takes nothing. */
bool file_locks_check(struct file_locks *locks, struct error *error);
/* Takes all that is requested, or refuses in the same way and holds nothing. */
bool file_locks_take(struct file_locks *locks, struct error *error);
/* Gives up USE_LAYOUT for the files that exist. */
void file_locks_end_layouts(struct file_locks *locks);
void file_locks_free(struct file_locks *locks);

/* Unlinks `path`, unless a process uses `data_path`, which is the same or its final name. */
bool file_locks_remove(const struct target *target, const char *data_path, struct error *error);
