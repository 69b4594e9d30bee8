/* --require, --expect and --fail-on, applied to a point that has run. */
#pragma once

#include "options/options.h"

/* Sets the point's `gates`. False if one failed, and then adds a line for each to the error. */
bool gates_apply(json_t *point, const struct options *options, struct error *error);
