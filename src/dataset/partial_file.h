/* A data file under its temporary name, while it is laid out. */
#pragma once

#include "base/file.h"

struct partial_file {
    const char *path;
    struct file_identity identity;
    int held_fd; /* keeps the lock; or -1 */
};

/* Creates it in place of what a dead layout left. Returns a descriptor to be closed, or -1. With
 * `holds`, it stays locked until partial_file_end, which other hosts see too. */
int partial_file_create(struct partial_file *partial, bool holds, struct error *error);
/* Refuses one that a layout holds. */
bool partial_file_check_unheld(const char *path, struct error *error);
/* Renames it, unless it has been replaced or the name is taken. */
bool partial_file_name(const struct partial_file *partial, const char *path, struct error *error);
/* Unlocks it, and removes it unless it was named. */
void partial_file_end(const struct partial_file *partial);
