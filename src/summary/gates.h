/* --require, --expect and --fail-on, applied to a point that has run. */
#pragma once

#include "options/options.h"

/* Adds a line for each failed gate to the error, after `opening` if the error is still empty.
 * Returns whether there was one. */
bool gates_explain(const json_t *point, const char *opening, struct error *error);
/* Sets the point's `gates`. False if one failed, which is then explained in the error. */
bool gates_apply(json_t *point, const struct options *options, struct error *error);
/* Whether a gate failed that more load cannot mend: --require, or an upper bound of --expect.
 * `options` are those that the gates were applied with. */
bool gates_fail_at_any_higher_load(const json_t *point, const struct options *options);
