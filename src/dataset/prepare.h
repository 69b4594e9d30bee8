/* Makes a point's files ready, just before each run. */
#pragma once

#include "dataset/created.h"
#include "dataset/file_plan.h"

/* Every rank calls it, and all fail if one does. */
bool targets_prepare(struct point *point, const struct ledger *ledger, struct created *created,
                     struct arena *arena, bool quiet, struct error *error);
