/* The command line of `gpuio run`, read and described by the option table. */
#pragma once

#include "options/recipe.h"

#include <stdio.h>

#define RUN_OPERANDS "[JOBFILE] [options]"

/* The prose and the examples of the help. */
extern const char run_flags_details[];

/* Fills the recipe's flags. `job_file` is NULL if none is named. */
bool run_flags_parse(struct recipe *recipe, const char **job_file, int argc, char **argv,
                     struct error *error);
bool run_flags_has(const char *name);
/* The default as the help shows it, or NULL. */
const char *run_flags_default(const struct option_row *row);
void run_flags_print_help(FILE *out);
