/* The figures of several ranks as one: of a whole run, a job, a host or a GPU. */
#pragma once

#include "base/json.h"

/* One rank's figures, and when its measurement and its read-back began after a common moment. */
struct share {
    const json_t *figures;
    double start_seconds, readback_start_seconds;
};

/* From the first start to the last end of the `seconds` under `key`, or with NULL, of the share. */
double figures_span_seconds(const struct share *shares, size_t count, const char *key);

/* Merges each operation of the shares, and each metric that has a rule in the table. Other keys are
 * left out, since one rank's value would read as a total. */
void figures_merge(json_t *out, const struct share *shares, size_t count, bool with_histograms);

/* Whether it has the shape of `read`. */
bool figures_are_timed(const json_t *value);
