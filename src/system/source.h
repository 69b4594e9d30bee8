/* Where a run's bytes came from, by the counters of the devices and network clients under it. */
#pragma once

#include "base/json.h"
#include "topo/storage.h"

#include <sys/types.h>

/* What gpuio itself moved to and from one job's storage between start and stop. */
struct source_load {
    const struct storage *storage; /* NULL for a job with no target; must outlive the meter */
    uint64_t read_bytes, write_bytes;
    bool direct;
    bool unaligned;         /* some requests do without O_DIRECT all the same */
    bool mapped;            /* it reads pinned pages, and `storage` is NULL */
    bool unsynced;          /* no final fsync follows its writes */
    struct storage_use use; /* decides which layers of an overlay are watched */
};

struct source_meter;

/* Takes the first reading. Only `storage` and `use` of a load count; jobs may share devices. */
struct source_meter *source_meter_start(const struct source_load *loads, size_t count);
/* Optional, right after the start: the process that does the IO. Its own counters keep other IO on
 * a device from passing for its reads. It should still be alive at the stop. */
void source_meter_follow(struct source_meter *meter, pid_t runner);
/* Takes the second reading. */
void source_meter_stop(struct source_meter *meter);
/* A number that changes while the devices work, for telling a long fsync from a hang. */
uint64_t source_meter_activity(const struct source_meter *meter);
/* What the kernel charged the followed process with writing; 0 if that is not known. */
uint64_t source_meter_charged_bytes(const struct source_meter *meter);
/* Sets the run's `devices`, `path.source` and `path.source_reason`, and warns of `page-cache`,
 * `source-unknown` and `rail-imbalance`. `loads` are those given to source_meter_start, now with
 * their bytes. */
void source_meter_report(const struct source_meter *meter, const struct source_load *loads,
                         json_t *run);
void source_meter_free(struct source_meter *meter);
