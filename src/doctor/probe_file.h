/* Something to read on a path, found or made without leaving a trace. */
#pragma once

#include "base/units.h"

#include <limits.h>

enum { SPECIMEN_BLOCK_BYTES = 4096 };

struct specimen {
    char path[PATH_MAX];
    int fd;
    uint64_t size_bytes; /* of its start that is worth reading: a few whole blocks */
    bool own;            /* made for the purpose, and gone once it is closed */
};

/* The file or device itself. For a folder, or a file smaller than a block, a written file in that
 * folder, else a new one. */
bool specimen_open(struct specimen *specimen, const char *path, struct error *error);
void specimen_close(struct specimen *specimen);
