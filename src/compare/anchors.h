/*
 * Paths, names, fills and cuFile settings do not separate points, since they may differ from run to
 * run. But one that every side has measured in full names a thing of its own, such as a drive: an
 * anchor. Pooling its runs with another's would hide a drop in either.
 */
#pragma once

#include "compare/sides.h"

/* An object whose keys are the anchors. */
json_t *anchors_find(struct speller *speller, const struct sides *sides, const json_t *ignored);
/* The point's shape, narrowed by the anchors that it has. */
const char *anchored_shape(struct speller *speller, const json_t *anchors, const json_t *point,
                           const json_t *ignored);
