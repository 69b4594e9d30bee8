/* A figure across the results of a pair: their levels, and what a comparison says of them. */
#pragma once

#include "compare/levels.h"
#include "compare/metric.h"

/* What is known of the spread between results, the least first. */
enum spread_basis {
    SPREAD_UNKNOWN, /* one result a side */
    SPREAD_ASSUMED, /* too few results to rely on theirs alone */
    SPREAD_MEASURED,
    SPREAD_SHARED, /* --by has split the same results, so both sides have the same days */
    SPREAD_BASIS_COUNT,
};

/* Fills `levels`. They are fit for levels_segment if the basis is assumed or measured. */
enum spread_basis across_collect(struct arena *arena, const struct pair *pair,
                                 const struct judged *metric, struct levels *levels);

/* Appends {"code", "message"} to a point's notes. Takes over the message. */
void notes_add(json_t *notes, const char *code, json_t *message);
/* Adds notes on where a change began, and on results that were left out. */
void across_add_notes(json_t *notes, const char *metric, const struct levels *levels, bool changed);

/* The comparison's `between_results`. `figures` counts them by their basis, and `spreads` has the
 * spread of each that is assumed or measured. */
json_t *across_summary(const size_t figures[static SPREAD_BASIS_COUNT], double *spreads);
