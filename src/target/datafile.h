/* What is in one data file, and what it allows. Nothing here changes a file. */
#pragma once

#include "base/error.h"
#include "base/pattern_word.h"
#include "plan/files.h"

#include <sys/types.h>

/* A layout has this after its name until it is complete. */
#define PARTIAL_SUFFIX ".gpuio-partial"

struct datafile {
    enum { DATAFILE_MISSING, DATAFILE_REGULAR, DATAFILE_DEVICE } kind;
    uint64_t size_bytes, allocated_bytes;
};

/* Fails for what cannot be a target: a folder, a pipe, a character device, a dangling link. */
bool datafile_stat(const char *path, struct datafile *file, struct error *error);
/* Whether it is a regular file that begins with gpuio's magic, and shows no other data at its end
 * or at other sampled places: a user's file stays the user's after a write over its start. */
bool datafile_is_own(const char *path);

/* The first byte of the range that lies in a hole or an unwritten extent, or the range's end. */
uint64_t datafile_first_hole(const char *path, struct byte_range range);

/* The pattern that most sampled blocks of the range name, so that one damaged header does not
 * decide. False if none has a header. */
bool datafile_identify(const char *path, struct byte_range range, struct pattern *pattern);

enum { DIRECT_REFUSED = 0, DIRECT_ALIGN_UNKNOWN = -1 };
/* The alignment that O_DIRECT needs for the file, or if it is missing, in its folder. */
int32_t datafile_direct_alignment(const char *path);
