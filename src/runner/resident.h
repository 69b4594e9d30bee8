/* Checks a model that stays in the worker's buffer against a second, plain read of its files. */
#pragma once

#include "runner/worker.h"

bool worker_check_resident(struct worker *worker, struct error *error);
