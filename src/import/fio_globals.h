/* The `global options` of fio's JSON, which hold those of every [global] section and client. */
#pragma once

#include "base/json.h"

/* fio repeats a key for each section that sets it, and does not record which jobs had which value.
 * Where the values differ, the document gets them all, as "4k or 64k". `text` is its source.
 * With a `path`, each such key is warned of. */
void fio_globals_keep_all(json_t *document, const char *text, size_t length, const char *path);
/* Those of the record's client, as a new reference; NULL if this version records none. */
json_t *fio_globals_of(const json_t *document, const json_t *record);
