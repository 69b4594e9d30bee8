/* Uses of a file or a block device that an open with O_EXCL does not show. */
#pragma once

#include "base/alloc.h"

/* Says why a write to the path would change what a loop device, an NVMe target or a SCSI target
 * serves, or what is mounted under a loop device. NULL if it would not. Not for several threads. */
const char *in_use_reason(struct arena *arena, const char *path);
