/* The supervisor's side of a command: it takes plans, runs them, and keeps the result. */
#pragma once

#include "plan/plan.h"

/* How a command shows what happens. The arguments are parts of the result. Each may be NULL. */
struct session_view {
    void (*run_finished)(void *context, const json_t *point, const json_t *run);
    void (*point_skipped)(void *context, const json_t *point);
    void *context;
    bool quiet;        /* no progress line and no notes */
    bool shares_files; /* its writes need not have a file alone */
};

struct session;

/* `command` gives the options of SCOPE_COMMAND, and must outlive the session. From here on
 * SIGINT, SIGTERM and SIGHUP end the work in order instead of ending the process. */
struct session *session_open(const struct options *command, const struct session_view *view,
                             struct error *error);

/* Validates the whole plan, lays out its files, runs its points, applies their gates, and adds
 * them to the result; a session may take several plans. Returns the exit code so far. The error is
 * set only for what the view was not told: a refusal, a failed gate, a result not saved. */
enum status session_run(struct session *session, struct plan *plan, struct error *error);

/* The same for one step of a search, a plan of one point. A gate that fails does not count against
 * the session. A point that cannot run is added as skipped, as is one that is refused once another
 * has run. Returns the point in the result, or NULL with the error. */
const json_t *session_try(struct session *session, struct plan *plan, struct error *error);
/* The exit code after the last step. If no step could run, sets the error and saves no result. */
enum status session_end_tries(struct session *session, struct error *error);

/* The document of docs/results.md. It belongs to the session. */
json_t *session_result(const struct session *session);
/* The GPUs, as a runner saw them. The first call takes a moment. */
const struct gpu_inventory *session_inventory(struct session *session);

/* Saves --json and --csv unless nothing was planned, carries out --cleanup, and frees. */
bool session_close(struct session *session, struct error *error);
