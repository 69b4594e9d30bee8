/*
 * The lines of a job file, in the syntax that the three dialects share. They differ in what ends a
 * value and in what `$` means, so a value is kept as it was typed until ini_value reads it.
 */
#pragma once

#include "base/alloc.h"
#include "dialect/ini_value.h"

struct ini_section {
    const char *name;   /* keys above the first header are in a section called "global" */
    const char *origin; /* "jobs.ini:3" */
    struct ini_entry *entries;
    size_t count;
};

/* Zero it before the first call, and free its arena after the last. */
struct ini {
    struct arena arena;
    const char *path;
    struct ini_section *sections;
    size_t count;
    size_t lines_read;
};

/* Both follow `include FILE`, from the folder of the file that says so. "-" is stdin. */
bool ini_read_file(struct ini *ini, const char *path, struct error *error);
bool ini_read_text(struct ini *ini, const char *path, const char *text, struct error *error);

bool ini_is_global(const struct ini_section *section);
