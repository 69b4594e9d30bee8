/* The mount that a path lies on. */
#pragma once

#include "base/alloc.h"

struct mount {
    unsigned long id;
    const char *device; /* MAJOR:MINOR */
    const char *root;   /* the folder of the file system that is mounted: "/" unless bound */
    const char *point, *fs_type, *source;
    const char *options; /* those of the mount, then those of the file system */
};

/* The path made absolute, with the links followed in as much of it as exists. */
const char *path_canonical(struct arena *arena, const char *path);
/* Both are canonical. A folder lies under itself. */
bool path_lies_under(const char *path, const char *folder);
/* `path` is canonical, and need not exist. NULL if mountinfo has no such mount, as in a chroot. */
const struct mount *mount_find(struct arena *arena, const char *path);
/* All of the mount table, in its order. */
const struct mount *mount_table(struct arena *arena, size_t *count);
/* The value of KEY in "KEY=VALUE,KEY=VALUE", or NULL. */
char *mount_option(struct arena *arena, const char *options, const char *key);
/* In place. The kernel writes a space, a comma and the like as a backslash and 3 octal digits. */
char *mount_unescape(char *text);
