/* Something to read on a path, found or made without leaving a trace. */
#pragma once

#include "base/units.h"

#include <limits.h>

enum { PROBE_FILE_BLOCK_BYTES = 4096 };

struct probe_file {
    char path[PATH_MAX];
    int fd;
    uint64_t size_bytes; /* of its start that is worth reading: a few whole blocks */
    bool own;            /* made for the purpose, and gone once it is closed */
};

/* The file or device itself. For a folder, or a file smaller than a block, a written file in that
 * folder, else a new one. */
bool probe_file_open(struct probe_file *probe_file, const char *path, struct error *error);
void probe_file_close(struct probe_file *probe_file);
