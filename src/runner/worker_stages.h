/* The tasks of a worker. All workers do one at a time, for the stage that the run is in. */
#pragma once

#include "runner/worker.h"

typedef bool worker_task_t(struct worker *worker, enum stage stage, struct error *error);
/* Gets the load and its data ready for the stage's next leg. */
worker_task_t worker_prepare;
/* Runs that leg. If the stage has more, sets the shared `check_due`. A worker that keeps its queue
 * goes from the warm-up through the measurement in one call. */
worker_task_t worker_run;
/* The fsync and the read-back: the last ones in their own stages, and else those after a leg. */
worker_task_t worker_sync, worker_check;
