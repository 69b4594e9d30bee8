/* libcufile as a whole: opening it, its settings and its counters. The engines do the IO. */
#pragma once

#include "base/error.h"

#include <stdint.h>

enum path_count {
    PATH_NVFS,   /* peer to peer, through nvidia-fs */
    PATH_P2PDMA, /* peer to peer, through the kernel's PCI P2PDMA */
    PATH_COMPAT,
    PATH_BATCHED,      /* batch entries, whether or not their path was counted */
    PATH_BATCHED_TOLD, /* those of them whose path was */
    PATH_UNALIGNED,
    PATH_REROUTED,
    PATH_COUNTS,
};

/* Loads the library and opens its driver. Once, after gpu_bind and before any thread starts. */
bool gds_start(bool keep_counters, struct error *error);
/* Requests since the start, by the path that they took. The error says why there are none. */
bool gds_count_paths(uint64_t counts[PATH_COUNTS], struct error *error);
/* The settings that the library reports, as a JSON object in text, to be freed. */
char *gds_settings(void);
/* The library's words for one of its codes, or NULL for a number that is none. */
const char *gds_error_text(int64_t code);
void gds_stop(void);
