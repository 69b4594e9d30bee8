/*
 * A procedure decides what to run next from the results so far. It is a function that hands each
 * step to the driver and gets the measured point back. Under MPI every rank runs it, and all must
 * take the same steps.
 */
#pragma once

#include "supervisor/session.h"

struct driver {
    struct session *session;
    json_t *result;
    /* session_run, or a test's fake measurements. */
    bool (*run_plan)(struct session *, struct plan *, struct tries *, struct error *);
    enum status status;  /* the exit code so far */
    struct error *error; /* why it stopped, or else the gates that failed */
    bool stopped;        /* no further step runs */
};

typedef void procedure(struct driver *driver, void *input);

/* Runs the procedure in a session of its own, and saves the result. Returns the exit code. */
enum status driver_run(procedure *steps, void *input, const struct options *command,
                       const struct session_view *view, struct error *error);

/* Runs a plan and applies its gates. Returns its first point in the result, or NULL if it added
 * none. A refusal, a result not saved or a signal stops the procedure. A failed run or gate only
 * sets the exit code. `tries` is NULL, except for a step of a search, whose gates set no exit code.
 */
const json_t *driver_step(struct driver *driver, struct plan *plan, struct tries *tries);
/* The same for a recipe, which it frees. It first adds `flags`: pairs of an option and its value or
 * NULL, ended by a zeroed pair. An error about one of them starts with `origin`. */
const json_t *driver_step_recipe(struct driver *driver, struct recipe *recipe,
                                 const char *const flags[][2], const char *origin);
/* Makes every later step do nothing. The first reason gives the exit code and the message. */
void driver_stop(struct driver *driver, const struct error *reason);
