#pragma once

#include <stdio.h>

/* Prints "gpuio VERSION", and then a line for each part that was built in. */
void version_print(FILE *out);
