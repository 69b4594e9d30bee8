/* The result's `matrix`: each pair of a GPU and a target, judged by its distance class. */
#pragma once

#include "base/json.h"

/* `points` are those of matrix_expand. docs/results.md lists the keys. */
json_t *pairs_summarise(const json_t *points);
