/* What files and block devices have in common. Their handles are descriptors. */
#pragma once

#include "target/target_type.h"

extern const struct target_io posix_io;

/* Of a target that exists: the permissions, and for a write, that nothing serves it. */
bool posix_check_access(const struct target *target, bool writes, struct error *error);
bool posix_is_visible(const char *path);
int32_t posix_direct_alignment(const char *path);
