/* Keeps the telemetry of a series to a bounded size, by joining neighbouring samples. */
#pragma once

#include "base/json.h"

/* Set `limit`, an even number, and leave the rest zero. */
struct history {
    size_t limit;
    json_t *carriers; /* the entries that have a sample */
    size_t halvings, in_last;
};

/* Sets the entry's `telemetry` to the sample, which then may grow to cover earlier entries too;
 * those lose theirs. */
void history_add(struct history *history, json_t *entry, const json_t *sample);
void history_free(struct history *history);
