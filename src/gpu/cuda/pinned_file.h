/* A range of a file, mapped read-only and pinned for the GPUs. All threads share it. */
#pragma once

#include "base/histogram.h"
#include "gpu/cuda/driver.h"

struct pinned_file;

struct file_view {
    struct pinned_file *pinned; /* NULL if the view is empty */
    uint8_t *bytes;             /* at `start`, as this thread's GPU sees it */
    uint64_t start, end;        /* in the file */
};

/* What pinning took. A thread that finds it done adds nothing. */
struct pin_cost {
    uint64_t ns, bytes;
};

/* Reads in what is not cached, and moves `beats` meanwhile. The view ends where the file does, if
 * that is sooner. */
bool file_view_open(struct file_view *view, int fd, uint64_t start, uint64_t end,
                    struct pin_cost *cost, counter_t *heartbeat, struct error *error);
/* A zeroed view may be closed. */
void file_view_close(struct file_view *view);
