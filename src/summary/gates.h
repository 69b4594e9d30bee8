/* --require, --expect and --fail-on, applied to a point that has run. */
#pragma once

#include "options/options.h"

/* Sets the point's `gates`. False if one failed, and then adds a line for each to the error. */
bool gates_apply(json_t *point, const struct options *options, struct error *error);
/* Whether a gate failed that more load cannot mend: --require, or an upper bound of --expect.
 * `options` are those that the gates were applied with. */
bool gates_fail_at_any_higher_load(const json_t *point, const struct options *options);
