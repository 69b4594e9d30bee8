/* gdsio's arguments and job files. docs/gdsio.md lists the differences. */
#pragma once

#include "dialect/ini.h"
#include "options/recipe.h"

/* The values of -x. */
enum gdsio_mode {
    GDSIO_GPUD,
    GDSIO_CPU_ONLY,
    GDSIO_CPU_GPU,
    GDSIO_CPU_ASYNC_GPU,
    GDSIO_CPU_CACHED_GPU,
    GDSIO_ASYNC,
    GDSIO_BATCH,
    GDSIO_BATCH_STREAM,
};

/* A number that was not given is AUTO. */
struct gdsio_job {
    const char *name, *origin;
    const char *file, *dir;
    uint64_t gpu, numa, workers, memory, buffered;
    uint64_t offset_bytes, length_bytes; /* a job file's own, inside the common size */
    uint64_t file_bytes;                 /* set by gdsio_translate: how far each file is used */
};

/* What was asked for, in gdsio's terms. `read_percent` and `size_bytes` are AUTO if not given. */
struct gdsio_work {
    const char *name;
    uint64_t mode, io_type, read_percent;
    uint64_t size_bytes; /* where the IO ends in each file, whatever the offset */
    uint64_t offset_bytes, align_bytes;
    struct gdsio_sizes {
        uint64_t first_bytes, last_bytes, step_bytes;
    } io;
    uint64_t runtime_ns, seed;
    bool verify, unaligned, refill, skip_register, per_job;
    bool needs_files; /* a missing folder is refused, as is a read that would lay its files out */
    struct gdsio_job *jobs;
    size_t job_count;
};

/* Reads a command line. Long options go to the recipe's flags; its arena holds the work. */
bool gdsio_parse_arguments(struct gdsio_work *work, struct recipe *recipe, int argc, char **argv,
                           struct error *error);
/* Checks the work, fills in its defaults, and adds its jobs to the recipe. */
bool gdsio_translate(struct gdsio_work *work, struct recipe *recipe, struct error *error);

/* As a dialect of `gpuio run`. */
bool gdsio_knows(const char *key);
/* Whether `gpuio gdsio` takes this option of `gpuio run`. */
bool gdsio_takes_option(const char *name);
bool gdsio_read(struct recipe *recipe, const struct ini *ini, struct error *error);

const char *gdsio_path(struct arena *arena, const struct gdsio_job *job, uint64_t file);

static inline uint64_t gdsio_file_count(const struct gdsio_job *job)
{
    return job->file ? 1 : job->workers;
}

static inline bool gdsio_is_batched(const struct gdsio_work *work)
{
    return work->mode == GDSIO_BATCH || work->mode == GDSIO_BATCH_STREAM;
}

/* The values of -I are those of enum rw, up to RW_RANDWRITE. */
static inline enum rw gdsio_pattern(const struct gdsio_work *work)
{
    const enum rw rw = (enum rw)work->io_type;
    return work->read_percent == AUTO ? rw : rw_is_random(rw) ? RW_RANDMIXED : RW_MIXED;
}

static inline bool gdsio_only_reads(const struct gdsio_work *work)
{
    return gdsio_pattern(work) == RW_READ || gdsio_pattern(work) == RW_RANDREAD;
}

static inline bool gdsio_is_direct(const struct gdsio_work *work, const struct gdsio_job *job)
{
    return work->mode != GDSIO_CPU_CACHED_GPU && job->buffered != 1;
}
