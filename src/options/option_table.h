/* Every option of a run, one row each. */
#pragma once

#include "options/options.h"

extern const struct option_row option_rows[];
extern const size_t option_row_count;

/* Ignores letter case and '_' against '-'. If there is none, the error names the nearest. */
const struct option_row *option_find(const char *name, struct error *error);

/* The row's help, with the engines that it concerns. */
const char *option_help(const struct option_row *row, struct arena *arena);

void options_init(struct options *options, struct arena *arena);
