/* The tables of `gpuio stats`, one for each level. */
#pragma once

#include "base/json.h"

#include <stdio.h>

void counts_print_totals(const json_t *frame, FILE *out);
void counts_print_histograms(const json_t *frame, FILE *out);
void counts_print_paths(const json_t *frame, FILE *out);
