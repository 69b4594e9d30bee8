/*
 * The latest frame of a running gpuio, for others to read. It is an unnamed file that they open
 * through /proc, so nothing is left behind, and the writer never waits for a reader or knows of
 * one. Each frame is a new file that takes the last one's descriptor, so none is seen half written.
 */
#pragma once

#include "base/json.h"

#include <sys/types.h>

/* `fd` is -1 before the first frame, and the caller's to close. A failure keeps the last frame. */
void snapshot_publish(int *fd, const json_t *frame);
/* NULL if that process has none, or is not the user's. */
json_t *snapshot_read(pid_t pid);
