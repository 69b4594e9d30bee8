#include "procedure/check.h"
#include "base/arith.h"
#include "base/output.h"
#include "base/terminal.h"
#include "cli/command.h"
#include "doctor/doctor.h"
#include "options/device_syntax.h"
#include "placement/placement.h"
#include "report/check_text.h"
#include "report/findings.h"
#include "report/run_text.h"
#include "report/topology_text.h"
#include "topo/describe.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define DEFAULT_SIZE_BYTES (2 * GIB)
#define LEAST_SIZE_BYTES (16 * MIB)

static bool check_folder(const char *path, struct error *error)
{
    struct stat info;
    if (stat(path, &info) != 0)
        return fail(error, STATUS_USAGE, "cannot check %s: %s", path, strerror(errno));
    if (!S_ISDIR(info.st_mode))
        return fail(error, STATUS_USAGE,
                    "%s is not a folder, and check writes only files of its own; name a folder "
                    "there, or read this one with `gpuio run --file %s`",
                    path, path);
    if (access(path, W_OK | X_OK) != 0)
        return fail(error, STATUS_USAGE,
                    "cannot write in %s: %s; name a folder that you can write in, or read a file "
                    "there with `gpuio run --file FILE`",
                    path, strerror(errno));
    return true;
}

/* Left to gpuio, all the paths together take at most a quarter of the space that is free. */
static bool choose_size(struct survey_target *target, uint64_t asked_bytes, size_t path_count,
                        struct error *error)
{
    struct statvfs space;
    const bool counted = statvfs(target->path, &space) == 0 && space.f_blocks;
    const uint64_t free_bytes = counted ? (uint64_t)space.f_bavail * space.f_frsize : UINT64_MAX;
    target->size_bytes =
        asked_bytes != AUTO
            ? asked_bytes
            : MAX(MIN(DEFAULT_SIZE_BYTES, free_bytes / 4 / path_count), LEAST_SIZE_BYTES);
    if (target->size_bytes <= free_bytes)
        return true;
    return fail(error, STATUS_USAGE, "not enough space in %s: check needs %s, and %s is free",
                target->path, format_bytes((double)target->size_bytes).text,
                format_bytes((double)free_bytes).text);
}

static bool read_arguments(struct survey *survey, struct arena *arena,
                           const struct arguments *arguments, struct error *error)
{
    uint64_t size_bytes = AUTO;
    survey->runtime_ns = AUTO;
    survey->near = arguments_get(arguments, "near");
    if (!arguments_number(arguments, "runtime", parse_duration, "10ms", &survey->runtime_ns,
                          error) ||
        !arguments_number(arguments, "size", parse_size, spell_size(LEAST_SIZE_BYTES).text,
                          &size_bytes, error) ||
        (survey->near && !placement_check_near(arena, &survey->near, error)))
        return false;
    survey->target_count = arguments->operand_count;
    survey->targets = arena_alloc(arena, survey->target_count, sizeof *survey->targets);
    for (size_t i = 0; i < survey->target_count; i++) {
        struct survey_target *target = &survey->targets[i];
        target->path = arguments->operands[i];
        if (!check_folder(target->path, error) ||
            !choose_size(target, size_bytes, survey->target_count, error))
            return false;
    }
    return true;
}

/* Starts each target's report with where it lies, and with the doctor's findings. */
static bool examine(struct survey *survey, struct arena *arena, json_t *reports,
                    struct error *error)
{
    for (size_t i = 0; i < survey->target_count; i++) {
        struct survey_target *target = &survey->targets[i];
        target->site = site_locate(survey->topology, arena, target->path, survey->near, error);
        if (!target->site)
            return false;
        target->report = describe_site(survey->topology, target->site);
        json_object_update_new(
            target->report,
            json_pack("{s:o, s:[], s:n, s:n}", "checks",
                      doctor_examine(target->site->storage, session_inventory(survey->session)),
                      "limits", "gpudirect", "summary"));
        json_array_append_new(reports, target->report);
    }
    return true;
}

static void print_examination(const struct survey *survey)
{
    json_t *topology = describe_topology(survey->topology, true), *said = json_object();
    print_topology_tree(survey->out, topology);
    print_distances(survey->out, topology, true);
    for (size_t i = 0; i < survey->target_count; i++) {
        const json_t *report = survey->targets[i].report;
        print_site(survey->out, topology, report);
        /* What is wrong with the machine is said for the first path alone. */
        json_t *news = json_array(), *finding;
        size_t j;
        json_array_foreach(json_at(report, "checks"), j, finding) {
            if (!json_equal(json_object_get(said, json_text_at(finding, "name")), finding))
                json_array_append(news, finding);
            json_object_set(said, json_text_at(finding, "name"), finding);
        }
        if (findings_count_problems(news))
            fputc('\n', survey->out);
        findings_print(survey->out, news, true);
        json_decref(news);
    }
    json_decref(said);
    json_decref(topology);
}

/* The warnings and errors that were held back, so as not to break up the table. */
static void explain_runs(const json_t *result)
{
    struct run_text text = {0};
    const json_t *point;
    size_t i;
    json_array_foreach(json_at(result, "points"), i, point)
        if (json_array_size(json_at(point, "runs")))
            run_text_print(&text, point, json_array_get(json_at(point, "runs"), 0));
    run_text_free(&text);
}

static enum status check(struct survey *survey, struct arena *arena, struct error *error)
{
    struct topology *topology = topology_load(NULL, session_inventory(survey->session), error);
    if (!topology)
        return error->status;
    survey->topology = topology;
    json_t *result = session_result(survey->session);
    json_object_set_new(result, "check", json_pack("{s:[]}", "paths"));
    enum status status = STATUS_USAGE;
    if (examine(survey, arena, json_at(result, "check/paths"), error)) {
        if (survey->out)
            print_examination(survey);
        status = survey_run(survey, error);
        explain_runs(result);
        if (survey->out)
            check_text_conclude(survey->out, json_at(result, "check"));
    }
    topology_free(topology);
    return status;
}

static enum status run_check(const struct arguments *arguments, struct error *error)
{
    struct arena arena = {0};
    struct options command;
    options_init(&command, &arena);
    command.json = arguments_get(arguments, "json");
    struct survey survey = {.out = output_is_stdout(command.json) ? NULL : stdout};
    if (read_arguments(&survey, &arena, arguments, error))
        survey.session = session_open(&command, &(struct session_view){0}, error);
    enum status status = survey.session ? check(&survey, &arena, error) : error->status;
    if (survey.session && !session_close(survey.session, error) && status < STATUS_SIGNAL)
        status = error->status;
    arena_free(&arena);
    return status;
}

const struct command check_command = {
    .name = "check",
    .operands = "PATH...",
    .summary = "First contact: what can this storage do for these GPUs?",
    .flags =
        (const struct flag[]){
            {"runtime", "T",
             "The length of each measurement; by default 2s to 5s, a minute in all"},
            {"size", "N",
             "The space to use on each path; by default 2g, or less where it is scarce"},
            {"near", "DEVICE", "The drive or NIC behind the paths, where gpuio cannot find it"},
            {"json", "FILE", "Write the result as JSON, for `report` and `compare`; - is stdout"},
            {0},
        },
    .details =
        "Each PATH is a folder. It shows the topology and the doctor's problems; measures reads "
        "and\n"
        "writes of 1 MiB and 4 KiB to host memory, through gds and through bounce, on one GPU and\n"
        "on all; and names the limit. It works in a new folder of its own, and removes that.\n\n"
        "Examples:\n"
        "  gpuio check /mnt/nvme\n"
        "  gpuio check /mnt/lustre/me --near mlx5_0 --size 32g --json check.json\n",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = run_check,
};
