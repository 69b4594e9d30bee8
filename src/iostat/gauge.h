/* The kernel's count of the bytes that a device, a network client or a process has moved. */
#pragma once

#include "base/alloc.h"
#include "base/operation.h"

#include <stdint.h>

enum gauge_kind {
    GAUGE_BLOCK,      /* named as in /sys/class/block */
    GAUGE_NFS,        /* by its mount point */
    GAUGE_LUSTRE,     /* by the file system's name */
    GAUGE_NIC,        /* as in /sys/class/net */
    GAUGE_INFINIBAND, /* as mlx5_0:1 */
    GAUGE_PROCESS,    /* by its id: what it made block devices read, and what it dirtied */
};

/* On a network, reads are what was received. */
struct traffic {
    bool known, has_ops;
    uint64_t bytes[DATA_OPS], ops[DATA_OPS];
    uint64_t busy_ms; /* block devices only */
};

/* The totals since the counters began. */
struct traffic gauge_read(enum gauge_kind kind, const char *name);
/* Not known if either reading is not, or if the counters were reset in between. */
struct traffic traffic_between(const struct traffic *before, const struct traffic *after);
