/* Makes a point's files ready, just before each run. */
#pragma once

#include "run/created.h"
#include "run/ledger.h"

/* Every rank calls it, and all fail if one does. */
bool targets_prepare(struct point *point, const struct ledger *ledger, struct created *created,
                     struct arena *arena, bool quiet, struct error *error);
