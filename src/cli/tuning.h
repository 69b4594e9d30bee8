/* `gpuio run --tune`. */
#pragma once

#include "supervisor/session.h"

/* Runs the searches of a plan from search_widen, and gives the session's result its `tune`.
 * Returns the exit code, as session_run does. */
enum status tuning_run(struct session *session, struct plan *plan, struct error *error);
