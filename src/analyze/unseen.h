/* Signs of IO that went by a way that the tracer cannot see. */
#pragma once

#include "analyze/analysis.h"

#include <jansson.h>

/* A note on the large files that were opened and hardly used, or NULL. */
json_t *unseen_note(const struct analysis *analysis);
