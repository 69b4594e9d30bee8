/* What `gpuio generate` prints. Each is a file of src/cli/templates, with the tables filled in. */
#pragma once

#include "base/alloc.h"
#include "cli/command.h"

#include <stdio.h>

struct generator {
    const char *name;
    const char *text; /* with one line "@TABLES@" */
    void (*print_tables)(const struct command *const *table, struct arena *arena, FILE *out);
};

extern const struct generator man_generator, bash_generator, zsh_generator;
