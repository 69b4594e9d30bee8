/* The measurements of `gpuio check`, made in folders of its own. */
#pragma once

#include "supervisor/session.h"
#include "topo/site.h"

#include <stdio.h>

#define SURVEY_FOLDER_PREFIX "gpuio-check-"

struct survey_target {
    const char *path;
    const struct site *site;
    uint64_t size_bytes; /* of all its files */
    char *scratch;       /* the folder made for them, or NULL */
    json_t *report;      /* its element of the result's check.paths */
};

struct survey {
    struct session *session;
    const struct topology *topology;
    FILE *out; /* NULL for no text */
    const char *near;
    uint64_t runtime_ns; /* of each measurement, or AUTO */
    struct survey_target *targets;
    size_t target_count;
};

/* Adds the runs to the session's result, and `limits`, `gpudirect` and `summary` to each target's
 * report. Whatever happens, it removes what it made. Returns the exit code. */
enum status survey_run(struct survey *survey, struct error *error);
