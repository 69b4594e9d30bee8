/* Reading whole files. */
#pragma once

#include "base/error.h"
#include "base/file_path.h"

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Returns the file's bytes and a NUL, to be freed, or NULL. `size` may be NULL. "-" is stdin.
 * No output of the command will replace the file. */
char *file_read(const char *path, size_t limit_bytes, size_t *size, struct error *error);
/* The same for text that an output may replace. Each run of NULs, as in a log that was truncated
 * under its writer, becomes one space and takes no memory. */
char *file_read_text(const char *path, size_t limit_bytes, struct error *error);

/* Reads the first line of a sysfs or procfs file, trimmed. False, and empty, if there is none. */
bool file_read_line(char *line, size_t size, const char *path_format, ...) PRINTF_LIKE(3);
