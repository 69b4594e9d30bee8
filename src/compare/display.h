/* The outputs of a comparison, and the wording that they share. */
#pragma once

#include "base/alloc.h"
#include "base/json.h"

#include <stdio.h>

void comparison_print_text(const json_t *comparison, FILE *out);
void comparison_print_markdown(const json_t *comparison, FILE *out);
void comparison_print_junit(const json_t *comparison, FILE *out);
void comparison_print_csv(const json_t *comparison, FILE *out);

enum cell {
    CELL_METRIC,
    CELL_BASE,
    CELL_NEW,
    CELL_CHANGE,
    CELL_INTERVAL,
    CELL_RUNS,
    CELL_VERDICT,
    CELL_COUNT
};

struct metric_cells {
    char text[CELL_COUNT][64];
};

extern const struct metric_cells metric_headings;
/* With no metric, the row of a point that has none. */
struct metric_cells metric_cells(const json_t *point, const json_t *metric);

/* "2 regressed, 18 equivalent; threshold 5%" */
const char *comparison_tally(struct arena *arena, const json_t *comparison);
/* The differences to show people: a few of each topic, so that no topic hides the others. */
json_t *differences_shown(const json_t *comparison);
/* The points that a difference holds for: "all", a name, or a count. */
const char *difference_scope(struct arena *arena, const json_t *difference);
