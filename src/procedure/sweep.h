/* The procedures of `gpuio run`. The input of each is a struct sweep. */
#pragma once

#include "procedure/driver.h"
#include "report/run_text.h"

struct sweep {
    struct plan *plan;
    struct run_text text;
};

/* Every point of the plan, as one step. */
procedure sweep_procedure;
/* --matrix: every GPU against every target, one pair at a time. */
procedure matrix_procedure;
/* --tune, for a plan from search_widen: climbs to the engine, threads and depth with the most
 * throughput that passes the gates, or where the load has a rate, to the highest rate that does. */
procedure tune_procedure;
/* The steps of tune_procedure. They give the result its `tune`. */
void tune_run_searches(struct driver *driver, struct plan *plan, bool has_gpu);

/* Makes the column of names as wide as the plan's points need. */
void sweep_fit_names(struct sweep *sweep);
/* Prints the result with `print`, or as a plan, or in the format that the command asks for. */
void sweep_print(const struct sweep *sweep, const json_t *result,
                 void (*print)(const json_t *result, FILE *out));
