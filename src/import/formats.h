/* The readers of other tools' output. */
#pragma once

#include "import/collection.h"

/* One file being read. */
struct reading {
    const char *path;
    const char *text; /* with no NUL inside */
    bool skip_unreadable;
    struct collection collection;
    size_t unreadable_lines;
};

/* A log with no result line is not an error: it adds no point. */
bool gdsio_log_read(struct reading *reading, struct error *error);

/* Where the first document of fio starts in the text, or NULL. */
const char *fio_json_find(const char *text);
bool fio_json_read(struct reading *reading, struct error *error);

/* A job of the result, from fio's record of it and the global options that it had. */
json_t *fio_record_job(const json_t *record, const json_t *global);
/* An ok run with the route that the job's engine implies. Takes over `origin`. */
json_t *fio_record_run(const json_t *job, json_t *origin);
