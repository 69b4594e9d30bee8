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

/* The steps of writing files in full. Each gets its name only once it is complete and durable, and
 * none is left in the page cache. One process begins, with all or nothing; `parts` processes fill
 * a part each; and all end. A step fails once the storage has completed nothing for the timeout. */
struct layout *layout_new(const struct layout_file *files, size_t count, uint64_t timeout_ns);
bool layout_begin(struct layout *layout, struct error *error);
bool layout_fill(struct layout *layout, uint32_t part, uint32_t parts, bool show_progress,
                 struct error *error);
/* Names the files that this process began, or removes them, and frees. Returns how many it named.
 * Sets the error only if they were `filled`. */
size_t layout_end(struct layout *layout, bool filled, struct error *error);

/* Gives a file that is to be written its space, creating it if need be. A new or empty one gets
 * the magic first, so that it is known as gpuio's whatever happens next. */
bool layout_reserve(const char *path, uint64_t size_bytes, uint64_t timeout_ns,
                    struct error *error);
