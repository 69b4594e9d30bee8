/* `--engine auto` on a GPU: cuFile only where requests like the job's have just gone peer to peer.
 */
#pragma once

#include "plan/plan.h"

/* The point's files are ready. `verdicts` is an object that keeps the answers between calls. */
void engine_autodetect(struct point *point, const struct gpu_inventory *inventory, json_t *verdicts,
                       struct arena *arena);
