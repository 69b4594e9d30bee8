/* One entry of a job file: its value, and errors about it. */
#pragma once

#include "base/alloc.h"

#include <stdio.h>

#define NO_BREAK_SPACE "\xc2\xa0"

struct ini_entry {
    const char *key;
    const char *typed;  /* the rest of the line after '=', or NULL for a bare key */
    const char *origin; /* "jobs.ini:12: bs" */
};

enum ini_syntax {
    INI_NATIVE, /* quotes, $VAR and ~/; a comment follows white space */
    INI_FIO,    /* only ${VAR}; a comment may start anywhere */
};

/* The value without its comment and with its variables replaced: "1" for a bare key. NULL if it is
 * malformed or names a variable that is not set. */
const char *ini_value(struct arena *arena, const struct ini_entry *entry, enum ini_syntax syntax,
                      struct error *error);
/* Writes a value so that INI_NATIVE reads it back unchanged. */
void ini_quote(FILE *out, const char *value);

/* As `fail`, for a usage error that starts with the entry's place and key. */
#define ini_fail(entry, error, ...)                                                                \
    (error_set(error, STATUS_USAGE, __VA_ARGS__), error_prefix(error, "%s", (entry)->origin), false)
