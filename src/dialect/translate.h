/* What the translations of other tools' jobs share. */
#pragma once

#include "options/recipe.h"

/* Writes native settings into one section. */
struct translation {
    struct recipe *recipe;
    struct section *section;
    const char *origin; /* what an error about a setting starts with, before its key */
};

/* The key must be an option's name. */
void translate_text(const struct translation *out, const char *key, const char *value);
void translate_number(const struct translation *out, const char *key, uint64_t value);
void translate_toggle(const struct translation *out, const char *key, bool on);
/* Block sizes from first to last, all equally likely. */
void translate_size_range(const struct translation *out, uint64_t first_bytes, uint64_t last_bytes,
                          uint64_t step_bytes);

/* The first value that the command line gives the option, or NULL. */
const char *flag_value(const struct recipe *recipe, const char *key);
/* The length of a file or a block device, or AUTO if there is none to ask. */
uint64_t existing_bytes(const char *path);
