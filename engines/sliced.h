/* Stands in front of the config's `sliced`, which may keep nothing for each file. */
#pragma once

#include "engines/engine.h"

enum { SLICES_IN_FLIGHT = 4 };

extern const struct engine_ops sliced_ops;
