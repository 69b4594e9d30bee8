/* Reading whole files, and telling paths apart. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* What to open for an input that the user names: "-" is stdin. */
const char *file_input_path(const char *path);

/* Returns the file's bytes and a NUL, to be freed, or NULL. `size` may be NULL. "-" is stdin.
 * No output of the command will replace the file. */
char *file_read(const char *path, size_t limit_bytes, size_t *size, struct error *error);
/* The same for text that an output may replace. Each run of NULs, as in a log that was truncated
 * under its writer, becomes one space and takes no memory. */
char *file_read_text(const char *path, size_t limit_bytes, struct error *error);

/* Reads the first line of a sysfs or procfs file, trimmed. False, and empty, if there is none. */
bool file_read_line(char *line, size_t size, const char *path_format, ...) PRINTF_LIKE(3);

/* Whether two paths lead to one file, or would once it is made. */
bool file_is_same(const char *first_path, const char *second_path);

/* Tells a file from a later one of the same name, also if that has the same inode number. */
struct file_identity {
    uint64_t device, inode, birth_ns;
};
/* Zero if there is no such file. A symbolic link is not followed. */
struct file_identity file_identify(const char *path);
bool file_has_identity(const char *path, struct file_identity identity);

/* The absolute path with no links, also of a file that is yet to be made. To be freed. */
char *file_real_path(const char *path);
/* Whether a file of this name would lie among the devices: under /dev, but not in /dev/shm. */
bool file_is_in_dev(const char *path);
/* The nearest folder above the path that exists, to be freed. */
char *file_existing_folder(const char *path);
