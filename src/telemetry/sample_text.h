/* The parts of a sample of telemetry, a line each. */
#pragma once

#include "base/json.h"

#include <stdio.h>

void sample_print_cpu(const json_t *cpu, FILE *out);
void sample_print_gpu(const json_t *gpu, FILE *out);
void sample_print_device(const json_t *device, FILE *out);
