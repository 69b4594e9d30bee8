/* Stands in front of `ops`, which may keep nothing for each file. Without `slice_bytes` it only
 * passes calls on. */
#pragma once

#include "engines/engine.h"

enum { SLICES_IN_FLIGHT = 4 };

engine_t *sliced_open(const struct engine_config *config, const struct engine_ops *ops,
                      struct error *error);
bool sliced_submit(engine_t *engine, struct io_request *const *requests, uint32_t count,
                   struct error *error);
int32_t sliced_reap(engine_t *engine, struct io_request **done, uint32_t min, uint64_t deadline_ns,
                    struct error *error);
void sliced_close(engine_t *engine);
