/* Inside the source meter: meter.c reads the counters, and source.c interprets them. */
#pragma once

#include "iostat/gauge.h"
#include "topo/storage.h"

struct gauge {
    enum gauge_kind kind;
    const char *name;
    struct traffic before, moved;
    struct traffic sampled; /* at the last sample */
};

/* Counters whose sum counts each byte once. */
struct layer {
    struct gauge **gauges;
    size_t count;
};

/* The storage of one or more jobs that the counters cannot tell apart. */
struct target {
    const struct storage *storage;
    struct layer top;    /* what the file system addresses: a partition, an array, a client */
    struct layer bottom; /* the disks under `top`, where they are other devices */
    struct layer nics, ports;
    const char *memory;       /* if it is memory and no device: its name */
    const char *blind_reason; /* why the counters cannot show its IO, or NULL */
    const char *loop;         /* a loop device that reaches its file through the page cache */
};

struct source_meter {
    struct arena arena;
    struct gauge **gauges;
    size_t gauge_count;
    struct gauge runner; /* has no name until source_meter_follow */
    struct target *targets;
    size_t target_count;
    size_t load_count;
    size_t *target_of_load; /* SIZE_MAX for a load with no storage */
    uint64_t started_ns, elapsed_ns;
};
