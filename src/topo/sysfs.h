/* Reading /sys and /proc. Every path here, given or returned, is one inside sysroot(). */
#pragma once

#include "base/alloc.h"
#include "base/pci.h"

#include <stdio.h>

/* The folder that stands for "/" wherever /sys, /proc and /run are read: "" unless the
 * environment variable GPUIO_SYSROOT names a recorded tree. */
const char *sysroot(void);

/* The file's first line, trimmed; "" if there is none. */
char *sysfs_line(struct arena *arena, const char *path_format, ...) PRINTF_LIKE(2);
/* All of the file; "" if it cannot be read. */
char *sysfs_text(struct arena *arena, const char *path);
/* The path with its links followed, or NULL if there is nothing there. */
char *sysfs_resolve(struct arena *arena, const char *path_format, ...) PRINTF_LIKE(2);
/* The names in a folder, in natural order, ended by NULL. */
const char **sysfs_list(struct arena *arena, const char *path_format, ...) PRINTF_LIKE(2);
/* The paths that match, in order and ended by NULL. */
const char **sysfs_glob(struct arena *arena, const char *pattern_format, ...) PRINTF_LIKE(2);
FILE *sysfs_open(const char *path_format, ...) PRINTF_LIKE(1);
bool sysfs_exists(const char *path_format, ...) PRINTF_LIKE(1);
/* The decimal number that the file starts with. */
bool sysfs_number(uint64_t *number, const char *path_format, ...) PRINTF_LIKE(2);
/* The same for a file of a block device, or of the disk if the device is a partition. */
uint64_t sysfs_disk_number(const char *block, const char *file, uint64_t otherwise);
/* What follows `key`, and blanks, ':' or '=', on the first line that starts so; "" if none does. */
char *sysfs_field(struct arena *arena, const char *key, const char *path);
/* Reads up to `limit` numbers that blanks separate, and returns how many there were. */
size_t sysfs_scan(const char *text, uint64_t *numbers, size_t limit);
/* The last component of a resolved path that is a PCI address. */
bool sysfs_pci_ancestor(const char *path, struct pci_address *address);

/* Whether the machine is a recorded tree, of which only /sys and /proc can be asked. */
bool sysfs_is_recorded(void);
