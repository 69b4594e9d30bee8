/* Reads a cufile.log or the output of gds_stats: see docs/cufile-log.md for the document. */
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <stdio.h>

/* Looks at the start of a regular file. */
bool cufile_text_recognise(const char *path);
json_t *cufile_text_read(const char *path, struct error *error);
void cufile_text_print(const json_t *document, FILE *out);
