/* Samples in the format of nmon, for nmonchart and the other readers of its files. */
#pragma once

#include "base/json.h"
#include "gpu/inventory.h"

#include <stdio.h>
#include <time.h>

/* The columns are fixed by the header. */
struct nmon {
    json_t *gpus, *devices; /* indices and names */
    uint64_t step_ns;
    uint32_t snapshots;
    time_t last_time;
};

/* `inventory` may be NULL. */
void nmon_init(struct nmon *nmon, const struct gpu_inventory *inventory, uint64_t step_ns);
/* Writes a snapshot, unless this second has one. The first brings the header, and its devices. */
void nmon_write(struct nmon *nmon, const json_t *sample, time_t now, FILE *out);
void nmon_free(struct nmon *nmon);
