/* The figures of a run by the names that users type, and --expect's bounds on them. */
#pragma once

#include "base/alloc.h"
#include "base/json.h"
#include "base/units.h"

enum figure_unit { UNIT_RATE, UNIT_BYTES, UNIT_COUNT, UNIT_NS, UNIT_SECONDS, UNIT_PLAIN };

struct figure {
    char path[64]; /* for json_at, from a run or from one of its jobs or GPUs */
    enum figure_unit unit;
};

struct short_text figure_format(enum figure_unit unit, double value);

/* The median over the point's ok runs, or NaN if none has it. With a `group` ("jobs" or "gpus"),
 * of that element of each run. */
double figure_median(const json_t *point, const char *group, size_t index, const char *path);
/* Where a model, a replay or --elapsed asks how long it took: the run's key for that, or NULL. */
const char *figure_elapsed_key(const json_t *point, const json_t *run);
/* NaN where it has no such key. */
double figure_elapsed_ns(const json_t *point, const json_t *run);
/* Both directions of a run, a job or a GPU together, without a read-back. The rates are over the
 * time of the direction that ran longer, and NaN if neither ran. */
double run_throughput(const json_t *run);
double run_iops(const json_t *run);
double run_bytes(const json_t *run);
double run_io_seconds(const json_t *run);

enum comparison { IS_AT_LEAST, IS_AT_MOST, IS_EQUAL, IS_ABOVE, IS_BELOW };

struct expectation {
    const char *group; /* NULL for the run's total */
    char member[128];  /* a job's name or a GPU's index; "" for each of the group */
    struct figure figure;
    enum comparison comparison;
    double bound;
};

bool expectation_parse(const char *text, struct expectation *expectation, struct error *error);
/* A figure that was not measured meets no bound. */
bool expectation_holds(const struct expectation *expectation, double value);
