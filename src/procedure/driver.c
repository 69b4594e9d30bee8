#include "procedure/driver.h"

#include "base/arith.h"
#include "mpi/mpi.h"
#include "result/result.h"
#include "summary/gates.h"

#include <string.h>

void driver_stop(struct driver *driver, const struct error *reason)
{
    if (driver->stopped)
        return;
    driver->stopped = true;
    driver->status = reason->status;
    *driver->error = *reason;
}

/* Only rank 0 has the figures of each host and GPU. */
static bool pass_gates(json_t *described, const struct options *options, struct error *error)
{
    const bool passed = mpi_is_root() && gates_apply(described, options, error);
    json_t *verdict = mpi_broadcast(
        "gates", json_pack("{s:b, s:O}", "passed", passed, "gates", json_at(described, "gates")));
    json_object_set(described, "gates", json_at(verdict, "gates"));
    const bool all_passed = json_is_true(json_at(verdict, "passed"));
    json_decref(verdict);
    return all_passed;
}

static enum status judge(json_t *described, const struct point *point, struct error *error)
{
    const struct options *options = point_options(point);
    const bool gated =
        options->require != REQUIRE_NOTHING || options->expect.count || options->fail_on.count;
    /* A point that this machine cannot run is gated too, so that its gates fail. */
    const bool due =
        json_array_size(json_at(described, "runs")) || point->skip_status >= STATUS_FAILED;
    if (result_outcome(described) == OUTCOME_FAILED)
        return STATUS_FAILED;
    return gated && due && !pass_gates(described, options, error) ? STATUS_GATE : STATUS_OK;
}

const json_t *driver_step(struct driver *driver, struct plan *plan, struct tries *tries)
{
    if (driver->stopped)
        return NULL;
    const json_t *points = json_at(driver->result, "points");
    const size_t first = json_array_size(points);
    struct error error = {0};
    const bool ok = driver->run_plan(driver->session, plan, tries, &error);
    const bool measured = ok && !plan->command.dry_run && !mpi_signal();
    for (size_t i = 0; measured && i < plan->point_count; i++) {
        const enum status status = judge(json_array_get(points, first + i), &plan->points[i],
                                         tries ? &error : driver->error);
        if (!tries || status != STATUS_GATE)
            driver->status = MAX(driver->status, status);
    }
    if (mpi_signal())
        error_set(&error, (enum status)(STATUS_SIGNAL + mpi_signal()), "stopped by signal %d (%s)",
                  mpi_signal(), strsignal(mpi_signal()));
    if (!ok || mpi_signal())
        driver_stop(driver, &error);
    return json_array_get(points, first);
}

const json_t *driver_step_recipe(struct driver *driver, struct recipe *recipe,
                                 const char *const flags[][2], const char *origin)
{
    struct plan plan = {0};
    struct error error;
    bool ok = true;
    for (; ok && flags[0][0]; flags++)
        ok = !flags[0][1] ||
             recipe_set(recipe, &recipe->flags, flags[0][0], flags[0][1], origin, &error);
    if (!ok || !plan_build(&plan, recipe, &error))
        driver_stop(driver, &error);
    const json_t *point = driver_step(driver, &plan, NULL);
    plan_free(&plan);
    recipe_free(recipe);
    return point;
}

enum status driver_run(procedure *steps, void *input, const struct options *command,
                       const struct session_view *view, struct error *error)
{
    struct session *session = session_open(command, view, error);
    if (!session)
        return error->status;
    *error = (struct error){0};
    struct driver driver = {.session = session,
                            .result = session_result(session),
                            .run_plan = session_run,
                            .error = error};
    steps(&driver, input);
    return session_close(session, error) || driver.status >= STATUS_SIGNAL ? driver.status
                                                                           : error->status;
}
