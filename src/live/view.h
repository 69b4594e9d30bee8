/* A frame as text. docs/monitor.md lists a frame's keys. */
#pragma once

#include "base/json.h"

#include <stdio.h>

/* Each adds to the one before. */
enum view_level { VIEW_RATES, VIEW_TOTALS, VIEW_HISTOGRAMS, VIEW_PATHS };

/* The lines, to be freed, in the styles and for the width of `destination`. */
char *view_text(const json_t *frame, enum view_level level, FILE *destination);
