/* Finds the kind of a path, and makes the calls that need no handle of the caller's. */
#pragma once

#include "target/target_type.h"

const struct target_type *target_type_of(const char *path);
bool target_stat(const char *path, struct target *target, struct error *error);
/* The same, where what cannot be a target counts as missing. */
struct target target_at(const char *path);

/* Makes it durable, and drops it from the cache. Sets errno if it fails. */
bool target_flush(const char *path, uint32_t mode);
