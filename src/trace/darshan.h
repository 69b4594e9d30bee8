/* The text that darshan-dxt-parser prints. */
#pragma once

#include "trace/scanner.h"

/* Reads the rows of one layer, POSIX if it is NULL. The trace gets no format if the text turns out
 * not to be Darshan's. */
bool darshan_read(struct scanner *scanner, const char *layer, struct error *error);
