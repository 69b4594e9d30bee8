#include "cli/tuning.h"

#include "base/arith.h"
#include "base/memory_text.h"
#include "base/terminal.h"
#include "dialect/jobfile.h"
#include "metrics/ranking.h"
#include "mpi/mpi.h"
#include "placement/placement.h"
#include "preflight/resolve.h"
#include "procedure/tune.h"
#include "result/result.h"

#include <stdlib.h>

static bool find_gpu(struct session *session, const struct plan *plan, bool *has_gpu,
                     struct error *error)
{
    bool may_need = false;
    for (const struct point *point = plan->points; point < plan->points + plan->point_count;
         point++)
        for (size_t i = 0; !point->skip_reason && i < point->job_count; i++)
            may_need |= job_may_need_gpu(&point->jobs[i]);
    const struct options *command = &plan->command;
    struct placer *placer =
        placer_open(command->xml, may_need && !command->xml ? session_inventory(session) : NULL,
                    command->dry_run, error);
    const bool opened = placer != NULL;
    *has_gpu = mpi_min("has gpu", opened && placer_has_gpu(placer)) == 1;
    placer_close(placer);
    return mpi_agree("machine", opened, error);
}

static void say_space(const struct searches *searches, bool dry_run)
{
    const struct search *search = searches->items;
    struct error space = {0};
    for (size_t i = 0; i < search->grid_count && search->grids[i].engine; i++)
        error_append(&space, "%s%s", i ? ", " : "engine ", search->grids[i].engine);
    const char *const ladders[] = {searches->threads, searches->depths,
                                   search->of_rate ? "the rate" : NULL};
    for (size_t i = 0; i < COUNT_OF(ladders); i++)
        if (ladders[i])
            error_append(&space, "%s%s", space.text[0] ? "; " : "", ladders[i]);
    if (search->grid_count && mpi_is_root())
        terminal_say(STYLE_DIM, "note", "tuning %s%s", space.text,
                     dry_run ? ". The search starts from these points" : "");
}

static json_t *command_text(const struct point *point)
{
    struct memory_text line;
    FILE *out = memory_text_open(&line);
    if (!mpi_is_alone())
        fprintf(out, "mpirun -np %u ", mpi_place()->ranks);
    jobfile_print_command(point, mpi_is_alone() ? "gpuio" : "gpuio-mpi", out);
    char *text = memory_text_close(&line);
    text[line.size_bytes - 1] = '\0';
    json_t *command = json_text(text);
    free(text);
    return command;
}

static json_t *describe_search(const json_t *points, size_t first, const struct tune_winner *winner)
{
    json_t *tried = json_array(), *best = json_null();
    for (size_t i = first; i < json_array_size(points); i++) {
        json_array_append_new(tried, json_count(i));
        if (json_array_get(points, i) == winner->measured)
            best = json_pack("{s:o, s:O, s:o, s:o}", "point", json_count(i), "name",
                             json_at(winner->measured, "name"), "bytes_per_second",
                             json_measure(point_throughput(winner->measured)), "command",
                             command_text(&winner->asked));
    }
    return json_pack("{s:o, s:o}", "points", tried, "winner", best);
}

/* By the gates of the fastest point that failed one; a search for a rate comes nearest last. */
static void explain_no_winner(const struct search *search, const json_t *points, size_t first,
                              struct error *error)
{
    const json_t *nearest = NULL, *gate = NULL;
    for (size_t i = first; i < json_array_size(points); i++) {
        const json_t *point = json_array_get(points, i);
        if (json_array_size(json_at(point, "gates")) && !point_qualifies(point) &&
            (!nearest || search->of_rate || point_throughput(point) > point_throughput(nearest)))
            nearest = point;
    }
    size_t i = 0;
    json_array_foreach(json_at(nearest, "gates"), i, gate) {
        if (json_is_true(json_at(gate, "passed")))
            continue;
        error_append(error, "%s%s: %s failed: %s",
                     error->text[0] ? "\n       " : "--tune found no point that passes; ",
                     json_text_at(nearest, "name"), json_text_at(gate, "gate"),
                     json_text_at(gate, "detail"));
        error->status = STATUS_GATE;
    }
}

enum status tuning_run(struct session *session, struct plan *plan, struct error *error)
{
    bool has_gpu = false;
    if (!find_gpu(session, plan, &has_gpu, error))
        return error->status;
    const struct searches searches = search_list(plan, has_gpu);
    size_t grids = 0;
    for (size_t i = 0; i < searches.count; i++)
        grids += searches.items[i].grid_count;
    if (grids == 0) /* no point can run, and this says why */
        return session_run(session, plan, error);
    say_space(&searches, plan->command.dry_run);
    json_t *result = session_result(session), *described = json_array();
    const json_t *points = json_at(result, "points");
    json_object_set_new(result, "tune", described);
    struct error unmet = {0};
    for (size_t i = 0; i < searches.count; i++) {
        const size_t first = json_array_size(points);
        struct tune_winner winner;
        const bool ok = tune_search(session, plan, &searches.items[i], &winner, error);
        json_array_append_new(described, describe_search(points, first, &winner));
        if (!ok)
            return error->status;
        if (!winner.measured)
            explain_no_winner(&searches.items[i], points, first, &unmet);
    }
    *error = unmet;
    const enum status status = session_end_tries(session, error);
    return MAX(status, unmet.status);
}
