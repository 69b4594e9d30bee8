/* One row of a frame, for a job, a GPU or the total: its counts, and its rates since the last. */
#pragma once

#include "base/json.h"
#include "trace/live.h"

enum { ROW_HISTORY = 60 };

/* A zeroed one has seen nothing. */
struct live_row {
    struct live_direction {
        struct trace_flow *last;
        double rates[ROW_HISTORY];
        size_t rate_count;
    } directions[2];
};

/* Sets `read` and `write` of `out`, to null where the flow is NULL. `seconds` have passed since the
 * last step; with 0 the rates are null. */
void live_row_step(struct live_row *row, const struct trace_flow *const flows[2], double seconds,
                   json_t *out);
/* Adds `sizes` and `latencies` to the directions that live_row_step has set. */
void live_row_add_histograms(const struct live_row *row, json_t *out);
/* Leaves it zeroed. */
void live_row_free(struct live_row *row);
