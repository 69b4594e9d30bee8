#include "base/arith.h"
#include "base/output.h"
#include "base/terminal.h"
#include "cli/command.h"
#include "cli/run_flags.h"
#include "cli/tuning.h"
#include "dialect/jobfile.h"
#include "metrics/pairs.h"
#include "mpi/launcher.h"
#include "mpi/mpi.h"
#include "mpi/wire.h"
#include "placement/matrix.h"
#include "plan/search.h"
#include "plan/unused_options.h"
#include "report/fio_output.h"
#include "report/matrix_text.h"
#include "report/plan_text.h"
#include "report/ranks_text.h"
#include "report/run_text.h"
#include "report/sweep_text.h"
#include "supervisor/rank_agreement.h"
#include "supervisor/session.h"

#include <string.h>

/* Where the lines for people go: nowhere, if a machine-readable output has stdout. */
static FILE *text_stream(const struct options *command)
{
    return !mpi_is_root() || output_is_stdout(command->json) || output_is_stdout(command->csv) ||
                   command->format != FORMAT_TEXT
               ? NULL
               : stdout;
}

static int name_columns(const struct plan *plan)
{
    size_t columns = 0;
    for (size_t i = 0; i < plan->point_count; i++)
        columns = MAX(columns, strlen(plan->points[i].name));
    return (int)MIN(columns, 60);
}

static void print_fio_json(const json_t *result)
{
    json_t *document = fio_output(result);
    json_dumpf(document, stdout, JSON_STYLE | JSON_INDENT(2));
    putchar('\n');
    json_decref(document);
}

static enum status run_matrix(struct session *session, struct plan *plan, struct run_text *text,
                              struct error *error)
{
    if (!matrix_expand(plan, plan->command.xml ? NULL : session_inventory(session), error))
        return error->status;
    text->name_columns = name_columns(plan);
    text->warned = json_pack("{s:b}", warning_codes[WARNING_FAR_PLACEMENT],
                             true); /* far pairs are what it is for */
    const enum status status = session_run(session, plan, error);
    json_t *result = session_result(session);
    json_object_set_new(result, "matrix", pairs_summarise(json_at(result, "points")));
    return status;
}

static enum status run_plan(struct plan *plan, struct error *error)
{
    const struct options *command = &plan->command;
    if (command->format != FORMAT_TEXT &&
        (output_is_stdout(command->json) || output_is_stdout(command->csv))) {
        error_set(error, STATUS_USAGE, "--format takes stdout; give --json and --csv a file");
        return error->status;
    }
    if ((mpi_is_alone() && !launcher_check_alone(error)) || !ranks_check_plan(plan, error))
        return error->status;
    const struct text_list idle = plan_idle_options(plan);
    for (size_t i = 0; mpi_is_root() && i < idle.count; i++)
        terminal_say(STYLE_WARNING, "warning", "%s", idle.items[i]);
    if (command->xml)
        output_protect_input(command->xml);
    struct run_text text = {.out = text_stream(command), .name_columns = name_columns(plan)};
    const struct session_view view = {
        .run_finished = ranks_text_print, .point_skipped = run_text_skipped, .context = &text};
    struct session *session = session_open(command, &view, error);
    if (!session)
        return error->status;
    enum status status = command->matrix ? run_matrix(session, plan, &text, error)
                         : command->tune ? tuning_run(session, plan, error)
                                         : session_run(session, plan, error);
    const json_t *result = session_result(session);
    if (text.out && json_array_size(json_at(result, "points")))
        (command->dry_run  ? plan_text_print
         : command->matrix ? matrix_text_print
                           : sweep_text_print)(result, text.out);
    if (mpi_is_root() && command->format == FORMAT_FIO_JSON &&
        json_array_size(json_at(result, "points")))
        print_fio_json(result);
    if (!session_close(session, error) && status < STATUS_SIGNAL)
        status = error->status;
    run_text_free(&text);
    return status;
}

static bool make_plan(struct plan *plan, struct recipe *recipe, struct error *error)
{
    const struct options *command = &plan->command;
    return plan_build(plan, recipe, error) &&
           (!command->tune || command->matrix || command->format == FORMAT_JOB_FILE ||
            search_widen(plan, recipe, error));
}

static enum status run_main(int argc, char **argv, struct error *error)
{
    if (arguments_want_help(argc, argv)) {
        run_flags_print_help(stdout);
        return STATUS_OK;
    }
    struct recipe recipe = {0};
    struct plan plan = {0};
    const char *job_file = NULL;
    const bool planned =
        (!mpi_is_root() || (run_flags_parse(&recipe, &job_file, argc, argv, error) &&
                            (!job_file || jobfile_load(&recipe, job_file, error)))) &&
        wire_share_recipe(&recipe, error) &&
        mpi_agree("plan", make_plan(&plan, &recipe, error), error);
    for (size_t i = 0; planned && i < recipe.notes.count; i++)
        terminal_say(STYLE_DIM, "note", "%s", recipe.notes.items[i]);
    enum status status = planned ? STATUS_OK : error->status;
    if (planned && plan.command.format == FORMAT_JOB_FILE)
        jobfile_print(&recipe, stdout);
    else if (planned)
        status = run_plan(&plan, error);
    plan_free(&plan);
    recipe_free(&recipe);
    return status;
}

const struct command run_command = {
    .name = "run",
    .operands = RUN_OPERANDS,
    .summary = "Run a job, a job file or a sweep",
    .details = run_flags_details,
    .takes_option = run_flags_has,
    .run_raw = run_main,
};
