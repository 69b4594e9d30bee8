/* A result as a table: a row for each run and direction. */
#pragma once

#include "base/json.h"

#include <stdio.h>

/* One cell. A spreadsheet would run one that starts like a formula, so that gets an apostrophe. */
void csv_write_text(FILE *out, const char *text);

bool csv_save(const json_t *result, const char *path, struct error *error);
