/* The worker's loop. Nothing here allocates, locks, or writes a cache line of another worker. */
#pragma once

#include "runner/loop_state.h"

void loop_start(struct loop *loop, struct worker *worker, const struct window *window);
/* Makes requests until the load, the time, the leg or the run ends, and waits for them all. */
bool loop_run(struct loop *loop, struct error *error);
