/* What gpuio adds to Jansson: null for what was not measured, and paths into a document. */
#pragma once

#include "base/content.h"
#include "base/error.h"

#include <jansson.h>
#include <stdint.h>

/* Any bytes as a string, with '?' for those that are not UTF-8. NULL gives null. */
json_t *json_text(const char *text);
/* NaN and infinity give null. */
json_t *json_measure(double value);
json_t *json_count(uint64_t value);
/* Null unless it is known. */
json_t *json_count_if(bool known, uint64_t count);

/* Follows keys with '/' between them, as in "read/latency_ns/p99.9". NULL if one is missing. */
json_t *json_at(const json_t *root, const char *path);
/* NaN unless there is a number. */
double json_number_at(const json_t *root, const char *path);
/* "" unless there is a string. */
const char *json_text_at(const json_t *root, const char *path);

/* Numbers keys of any bytes from 0, in the order in which the object `numbers` first sees them. */
uint32_t json_intern(json_t *numbers, const void *key, size_t length);

/* Writes the document whole or not at all; "-" is stdout. */
bool json_save(const json_t *document, const char *path, struct error *error);
bool json_save_as(const json_t *document, const char *path, enum content kind, struct error *error);

enum { JSON_STYLE = JSON_REAL_PRECISION(12) };
