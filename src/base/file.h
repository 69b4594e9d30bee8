/* Whole small files in, and outputs that are never seen half written. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdio.h>

/* What to open for an input that the user names: "-" is stdin. */
const char *file_input_path(const char *path);

/* Returns the file's bytes and a NUL, to be freed, or NULL. `size` may be NULL. "-" is stdin. */
char *file_read(const char *path, size_t limit_bytes, size_t *size, struct error *error);

/* Reads the first line of a sysfs or procfs file, trimmed. False, and empty, if there is none. */
bool file_read_line(char *line, size_t size, const char *path_format, ...) PRINTF_LIKE(3);

/* Whether two paths lead to one file, or would once it is made. */
bool file_is_same(const char *a, const char *b);
/* The absolute path with no links, also of a file that is yet to be made. To be freed. */
char *file_real_path(const char *path);
/* The nearest folder above the path that exists, to be freed. */
char *file_existing_folder(const char *path);

/* A regular file is written beside its place and renamed; "-", pipes and devices directly. */
struct output {
    FILE *stream;
    char *path;
    char *temporary_path;
};

/* Whether output_open would work. Creates nothing. */
bool output_check(const char *path, struct error *error);
/* Refuses a `--flag path` that would replace the input. Either may be NULL. */
bool output_check_apart(const char *flag, const char *path, const char *input, struct error *error);
/* Whether it takes the place of the text for people. `path` may be NULL. */
bool output_is_stdout(const char *path);
bool output_is_stream(const char *path);
bool output_open(struct output *output, const char *path, struct error *error);
/* Closes the output, and puts it in place if all of it was written. */
bool output_commit(struct output *output, struct error *error);
