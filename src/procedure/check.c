#include "procedure/check.h"

#include "base/arith.h"
#include "base/terminal.h"
#include "base/text.h"
#include "metrics/limit.h"
#include "preflight/resolve.h"
#include "report/check_text.h"
#include "result/result.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* With layout and the start of each runner, this makes about a minute. */
#define MEASURING_NS (40 * NS_PER_SECOND)
#define SHORTEST_RUN_NS (2 * NS_PER_SECOND)
#define LONGEST_RUN_NS (5 * NS_PER_SECOND)

/* Reads go first: they have the files laid out, so that every write is an overwrite. */
static const struct workload {
    const char *name, *rw, *bs;
    bool on_all_gpus;
} workloads[] = {
    {"read-1m", "read", "1m", true},
    {"randread-4k", "randread", "4k", false},
    {"write-1m", "write", "1m", true},
    {"randwrite-4k", "randwrite", "4k", false},
};

struct surveyor {
    struct survey *survey;
    struct arena arena;
    size_t gpu_count;
    uint64_t threads, runtime_ns;
    bool has_cufile, needs_heading;
    bool stopped; /* by a signal or a refusal; a run that fails only ends its own way */
    enum status status;
    struct error *error;
};

/* One measurement, of one target or of several together. */
struct step {
    const struct workload *workload;
    const char *way, *engine, *gpu;
    const struct survey_target *targets;
    size_t target_count;
};

static void choose_load(struct surveyor *surveyor)
{
    const struct survey *survey = surveyor->survey;
    const struct topology *topology = survey->topology;
    uint64_t cpus = 0;
    for (size_t i = 0; i < topology->cpu_count; i++)
        cpus += topology->cpus[i].allowed;
    for (size_t i = 0; i < topology->gpu_count; i++)
        surveyor->gpu_count += topology->gpus[i].info.visible;
    const uint64_t gpus = MAX(surveyor->gpu_count, 1);
    surveyor->threads = round_up(MIN(MAX(cpus, 4), MAX(16, 4 * gpus)), gpus);
    surveyor->has_cufile = surveyor->gpu_count &&
                           session_inventory(survey->session)->cufile_problem.status == STATUS_OK;
    const uint64_t ways = 1U + (surveyor->gpu_count > 0) + surveyor->has_cufile;
    const uint64_t steps = survey->target_count * (COUNT_OF(workloads) * ways + (gpus > 1 ? 2 : 0));
    const uint64_t share_ns = MEASURING_NS / steps / (100 * NS_PER_MS) * (100 * NS_PER_MS);
    surveyor->runtime_ns = survey->runtime_ns != AUTO
                               ? survey->runtime_ns
                               : MIN(MAX(share_ns, SHORTEST_RUN_NS), LONGEST_RUN_NS);
}

static uint64_t file_bytes(const struct surveyor *surveyor, const struct survey_target *target)
{
    return MAX(target->size_bytes / surveyor->threads / MIB, 1) * MIB;
}

static bool plan_step(struct surveyor *surveyor, const struct step *step, struct plan *plan,
                      struct error *error)
{
    struct arena *arena = &surveyor->arena;
    const struct short_text runtime = spell_duration(surveyor->runtime_ns);
    const struct short_text warmup = spell_duration(surveyor->runtime_ns / 10);
    const char *const settings[][2] = {
        {"name",
         arena_printf(arena, "%s %s%s%s", step->workload->name, step->way,
                      surveyor->survey->target_count > 1 && step->target_count == 1 ? " " : "",
                      surveyor->survey->target_count > 1 && step->target_count == 1
                          ? step->targets->path
                          : "")},
        {"rw", step->workload->rw},
        {"bs", step->workload->bs},
        {"engine", step->engine},
        {"gpu", step->gpu},
        {"threads", arena_printf(arena, "%ju", (uintmax_t)surveyor->threads)},
        {"runtime", runtime.text},
        {"warmup", warmup.text},
        {"near", surveyor->survey->near},
    };
    struct recipe recipe = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(settings); i++)
        ok = !settings[i][1] ||
             recipe_set(&recipe, &recipe.flags, settings[i][0], settings[i][1], "check", error);
    for (size_t i = 0; ok && i < step->target_count; i++) {
        const struct survey_target *target = &step->targets[i];
        struct section *job = recipe_add_job(&recipe, arena_printf(arena, "job%zu", i));
        ok = recipe_set(&recipe, job, "dir", target->scratch, "check", error) &&
             recipe_set(&recipe, job, "size", spell_size(file_bytes(surveyor, target)).text,
                        "check", error);
    }
    ok = ok && plan_build(plan, &recipe, error);
    recipe_free(&recipe);
    return ok;
}

/* That cuFile will not start, or not take a file, is a finding and no failure of the storage. */
static bool is_refusal(const json_t *run)
{
    return result_error_kind(run) == ERROR_CUFILE_REFUSED;
}

/* Returns the run if it went well. It belongs to the session. */
static const json_t *measure(struct surveyor *surveyor, const struct step *step)
{
    struct survey *survey = surveyor->survey;
    const json_t *points = json_at(session_result(survey->session), "points");
    const size_t index = json_array_size(points);
    struct plan plan = {0};
    struct error error = {0};
    const enum status status = plan_step(surveyor, step, &plan, &error)
                                   ? session_run(survey->session, &plan, &error)
                                   : error.status;
    plan_free(&plan);
    const json_t *run = json_array_get(json_at(json_array_get(points, index), "runs"), 0);
    if (run && survey->out) {
        if (surveyor->needs_heading)
            check_text_heading(survey->out);
        surveyor->needs_heading = false;
        check_text_row(survey->out, step->workload->name, step->way, run);
        fflush(survey->out);
    }
    if (!run || status >= STATUS_SIGNAL) {
        surveyor->stopped = true;
        surveyor->status = status;
        *surveyor->error = error;
    } else if (result_outcome(run) != OUTCOME_OK && !is_refusal(run)) {
        surveyor->status = STATUS_FAILED;
    }
    return run && result_outcome(run) == OUTCOME_OK ? run : NULL;
}

static const char *host_engine(const struct survey_target *target)
{
    const struct engine_workload workload = {.in_memory =
                                                 target->site->storage->kind == STORAGE_MEMORY};
    return engine_for_host(&workload, &(struct engine_settings){.depth = AUTO}, false)->name;
}

static void announce(struct surveyor *surveyor, const char *what, uint64_t size_bytes)
{
    FILE *out = surveyor->survey->out;
    surveyor->needs_heading = true;
    if (!out)
        return;
    fprintf(out, "\n%sMeasuring %s%s: %s of files, %ju threads a path, %s each\n",
            terminal_style(out, STYLE_BOLD), masked(what).text, terminal_style(out, STYLE_PLAIN),
            format_bytes((double)size_bytes).text, (uintmax_t)surveyor->threads,
            spell_duration(surveyor->runtime_ns).text);
    fflush(out);
}

/* Only a read that was seen to go peer to peer says yes. */
static void judge_route(const struct surveyor *surveyor, json_t *report, const json_t *gds_read)
{
    const char *route = json_text_at(gds_read, "path/route");
    const bool direct = strcmp(route, "p2p") == 0, unknown = strcmp(route, "unknown") == 0;
    const char *summary =
        !surveyor->gpu_count    ? "no, there is no usable GPU, so only the host's part was measured"
        : !surveyor->has_cufile ? "no, there is no usable libcufile"
        : !gds_read             ? "no, the read through cuFile failed"
        : direct                ? "yes, gds read peer to peer"
        : unknown               ? "unknown, gds left no evidence of its route"
        : strcmp(route, "mixed") == 0 ? "only in part, some of gds's bytes went through host memory"
                                      : "no, gds went through host memory";
    json_object_set_new(report, "gpudirect", unknown ? json_null() : json_boolean(direct));
    json_object_set_new(report, "summary", json_string(summary));
}

/* Returns the engine that read large blocks the fastest. */
static const char *survey_one(struct surveyor *surveyor, const struct survey_target *target)
{
    const char *engines[WAY_COUNT] = {
        host_engine(target), surveyor->has_cufile ? engine_first(ENGINE_CUFILE)->name : NULL,
        surveyor->gpu_count ? engine_first(ENGINE_STAGES)->name : NULL};
    const char *best_engine = NULL;
    announce(surveyor, target->path, file_bytes(surveyor, target) * surveyor->threads);
    for (const struct workload *workload = workloads; workload < workloads + COUNT_OF(workloads);
         workload++) {
        const json_t *runs[WAY_COUNT] = {0};
        for (enum way way = WAY_HOST; way < WAY_COUNT && !surveyor->stopped; way++) {
            if (way == WAY_ALL_GPUS)
                engines[way] = surveyor->gpu_count > 1 && workload->on_all_gpus
                                   ? engines[limit_best_way(runs)]
                                   : NULL;
            const struct step step = {workload,     way_names[way],
                                      engines[way], way == WAY_ALL_GPUS ? "all" : "auto",
                                      target,       1};
            if (step.engine && !(runs[way] = measure(surveyor, &step)))
                engines[way] = NULL;
        }
        if (surveyor->stopped)
            break;
        if (workload == workloads) {
            best_engine = engines[limit_best_way(runs)];
            judge_route(surveyor, target->report, runs[WAY_GDS]);
        }
        json_t *limit = limit_find(runs, target->site->storage->kind == STORAGE_MEMORY);
        json_object_set_new(limit, "workload", json_string(workload->name));
        json_array_append_new(json_at(target->report, "limits"), limit);
    }
    return best_engine;
}

static void survey_all(struct surveyor *surveyor)
{
    const struct survey *survey = surveyor->survey;
    const char *engine = NULL;
    uint64_t size_bytes = 0;
    for (size_t i = 0; i < survey->target_count && !surveyor->stopped; i++) {
        const char *best = survey_one(surveyor, &survey->targets[i]);
        /* Where the paths differ, take the engine that works on any. */
        engine = !engine || !best || strcmp(engine, best) == 0
                     ? best
                     : engine_first(surveyor->gpu_count ? ENGINE_STAGES
                                                        : ENGINE_TO_HOST | ENGINE_SYNCHRONOUS)
                           ->name;
        size_bytes += file_bytes(surveyor, &survey->targets[i]) * surveyor->threads;
    }
    if (survey->target_count == 1 || surveyor->status != STATUS_OK)
        return;
    announce(surveyor, "all paths together", size_bytes);
    for (size_t i = 0; i < COUNT_OF(workloads) && !surveyor->stopped; i++)
        if (workloads[i].on_all_gpus)
            measure(surveyor, &(struct step){&workloads[i], "together", engine,
                                             surveyor->gpu_count ? "all" : "auto", survey->targets,
                                             survey->target_count});
}

static bool make_scratch(struct survey_target *target, struct error *error)
{
    const bool has_slash = target->path[strlen(target->path) - 1] == '/';
    char *name =
        xasprintf("%s%s" SURVEY_FOLDER_PREFIX "XXXXXX", target->path, has_slash ? "" : "/");
    if ((target->scratch = mkdtemp(name)))
        return true;
    error_set(error, STATUS_USAGE, "cannot make a folder in %s: %s", target->path, strerror(errno));
    free(name);
    return false;
}

static void remove_scratch(struct survey_target *target)
{
    DIR *folder = target->scratch ? opendir(target->scratch) : NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (starts_with(entry->d_name, "gpuio."))
            unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder)
        closedir(folder);
    if (target->scratch && rmdir(target->scratch) != 0)
        terminal_say(STYLE_WARNING, "warning", "cannot remove %s: %s", target->scratch,
                     strerror(errno));
    free(target->scratch);
    target->scratch = NULL;
}

enum status survey_run(struct survey *survey, struct error *error)
{
    struct surveyor surveyor = {.survey = survey, .error = error};
    choose_load(&surveyor);
    for (size_t i = 0; i < survey->target_count && !surveyor.stopped; i++)
        surveyor.stopped = !make_scratch(&survey->targets[i], error);
    surveyor.status = surveyor.stopped ? error->status : STATUS_OK;
    survey_all(&surveyor);
    for (size_t i = 0; i < survey->target_count; i++)
        remove_scratch(&survey->targets[i]);
    arena_free(&surveyor.arena);
    return surveyor.status;
}
