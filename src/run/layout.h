/* Makes data files. */
#pragma once

#include "base/error.h"
#include "base/pattern_word.h"

#include <stddef.h>

struct layout_file {
    const char *path;
    uint64_t size_bytes;
    struct pattern pattern;
};

/* Says on stderr what is about to be laid out. */
void layout_announce(const struct layout_file *files, size_t count);

/* The three steps of writing files in full. Each gets its name only once it is complete and
 * durable, and none is left in the page cache. One process begins, with all or nothing, and ends;
 * in between, `parts` processes fill a part each. The end removes what it does not name, and
 * returns how many it named. */
bool layout_begin(const struct layout_file *files, size_t count, struct error *error);
bool layout_fill(const struct layout_file *files, size_t count, uint32_t part, uint32_t parts,
                 bool show_progress, struct error *error);
size_t layout_end(const struct layout_file *files, size_t count, bool filled, struct error *error);

/* Gives a file that is to be written its space, creating it if need be. A new or empty one gets
 * the magic first, so that it is known as gpuio's whatever happens next. */
bool layout_reserve(const char *path, uint64_t size_bytes, struct error *error);
