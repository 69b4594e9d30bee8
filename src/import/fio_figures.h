/* The figures of fio's records, added up into those of a run or a job. */
#pragma once

#include "base/json.h"

/* Sets each direction's figures, and `fsync` where there were syncs. The records have been through
 * fio_timeline_place. */
void fio_figures_set(json_t *run_or_job, const json_t *records);
/* Whether the record has a count of bytes in each of its directions, and has a direction. */
bool fio_figures_present(const json_t *record);
