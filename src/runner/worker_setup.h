/* The start and the end of a worker. */
#pragma once

#include "runner/worker.h"

/* Opens the files, the buffer and the engine. */
bool worker_open(struct worker *worker, struct error *error);
/* Only after every stage went well: an engine that has failed may have requests in flight. */
void worker_close(struct worker *worker);
