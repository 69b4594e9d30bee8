#pragma once

#include "base/json.h"

/* The `pid` and `command` of each gpuio and traced program that this user may look into. The
 * children of one are part of it. */
json_t *live_search(void);
