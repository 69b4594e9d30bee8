#include "run/resume.h"

#include "base/file.h"
#include "base/terminal.h"
#include "plan/options.h"
#include "result/result.h"
#include "result/store.h"
#include "run/joint_run.h"
#include "team/team.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Gates, consents and the number of repeats may change between the two commands. */
static bool changes_figures(const struct option_row *row)
{
    return row->sweeps || row->shapes_load || row->type == OPTION_PATHS;
}

/* The options as they were asked for, as text to be freed. An option at its default is left out,
 * so that a version with more options still matches. */
static char *signature(const json_t *point, const struct options *defaults)
{
    json_t *jobs = json_array();
    size_t i = 0, j = 0;
    const json_t *job = NULL, *left = NULL;
    json_array_foreach(json_at(point, "jobs"), i, job) {
        json_t *asked = json_object();
        for (const struct option_row *row = option_rows; row < option_rows + option_row_count;
             row++) {
            json_t *value = changes_figures(row)
                                ? json_object_get(json_at(job, "options"), option_key(row).text)
                                : NULL;
            json_t *initial = value ? option_json(defaults, row) : NULL;
            if (value && !json_equal(value, initial))
                json_object_set(asked, option_key(row).text, value);
            json_decref(initial);
        }
        if (json_at(job, "options/ranks"))
            json_object_set(asked, "ranks", json_at(job, "options/ranks"));
        json_array_foreach(json_at(job, "auto"), j, left)
            if (json_is_string(left))
                json_object_del(asked, json_string_value(left));
        json_array_append_new(jobs, asked);
    }
    char *text = json_dumps(jobs, JSON_STYLE | JSON_COMPACT);
    json_decref(jobs);
    return text;
}

static size_t adopt_runs(json_t *point, const json_t *old)
{
    size_t i = 0, taken = 0;
    json_t *run = NULL;
    json_array_foreach(json_at(old, "runs"), i, run) {
        if (result_outcome(run) == OUTCOME_OK) {
            result_add_run(point, json_incref(run));
            taken++;
        }
    }
    if (result_outcome(point) == OUTCOME_OK) /* no run follows that would say what `auto` became */
        json_object_set(point, "jobs", json_at(old, "jobs"));
    return taken;
}

/* An option that another version chose otherwise, or NULL. A job on another engine still awaits its
 * trial. */
static const char *changed_setting(const json_t *job, const json_t *old_job)
{
    static const char *const keys[] = {"depth", "group", "kernel"};
    const json_t *now = json_at(job, "options"), *then = json_at(old_job, "options");
    if (!json_equal(json_at(now, "engine"), json_at(then, "engine")))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (json_at(then, keys[i]) && !json_equal(json_at(now, keys[i]), json_at(then, keys[i])))
            return keys[i];
    return NULL;
}

/* The kept runs get the warning too, since gates, tables and CSV read those of runs. */
static void warn_of_mixed_settings(json_t *point, const json_t *old)
{
    static const char code[] = "mixed-settings";
    const json_t *earlier = result_find_warning(old, code), *jobs = json_at(point, "jobs");
    if (earlier)
        result_warn(point, code, "%s", json_text_at(earlier, "message"));
    const char *key = NULL;
    for (size_t j = 0; !key && j < json_array_size(jobs); j++)
        key = changed_setting(json_array_get(jobs, j), json_array_get(json_at(old, "jobs"), j));
    if (!key)
        return;
    char message[256];
    snprintf(message, sizeof message,
             "the kept runs had another --%s than gpuio now chooses; to measure all alike, "
             "start again without --resume",
             key);
    result_warn(point, code, "%s", message);
    size_t i = 0;
    json_t *run = NULL;
    json_array_foreach(json_at(point, "runs"), i, run)
        result_warn(run, code, "%s", message);
    terminal_say(STYLE_WARNING, "warning", "%s: %s", json_text_at(point, "name"), message);
}

/* Returns how many runs it took, and counts in `orphans` the earlier points with runs that match
 * none. */
static size_t adopt(json_t *points, const json_t *earlier, size_t *orphans)
{
    struct arena arena = {0};
    struct options defaults;
    options_init(&defaults, &arena);
    json_t *waiting = json_object(), *point = NULL;
    size_t i = 0, taken = 0;
    json_array_foreach(points, i, point) {
        char *key = signature(point, &defaults);
        if (!json_object_get(waiting, key))
            json_object_set_new(waiting, key, json_array());
        json_array_append(json_object_get(waiting, key), point);
        free(key);
    }
    *orphans = 0;
    const json_t *old = NULL;
    json_array_foreach(json_at(earlier, "points"), i, old) {
        char *key = signature(old, &defaults);
        json_t *matches = json_object_get(waiting, key);
        free(key);
        point = json_array_get(matches, 0);
        if (point)
            taken += adopt_runs(point, old);
        else
            *orphans += json_array_size(json_at(old, "runs")) > 0;
        if (json_array_size(json_at(point, "runs")))
            warn_of_mixed_settings(point, old);
        json_array_remove(matches, 0);
    }
    json_decref(waiting);
    arena_free(&arena);
    return taken;
}

static bool load(const char *path, const char *saved_to, const json_t *result, json_t *points,
                 struct error *error)
{
    if (access(path, F_OK) != 0) {
        terminal_say(STYLE_DIM, "note", "%s does not exist yet, so there is nothing to resume",
                     path);
        return true;
    }
    json_t *earlier = store_load(path, error);
    if (!earlier)
        return false;
    size_t orphans = 0;
    const size_t taken = adopt(points, earlier, &orphans);
    const char *host = json_text_at(earlier, "system/host");
    if (taken && strcmp(host, json_text_at(result, "system/host")) != 0)
        terminal_say(STYLE_WARNING, "warning", "the runs of %s are from another host, %s", path,
                     host);
    json_decref(earlier);
    if (orphans && saved_to && file_is_same(saved_to, path))
        return fail(
            error, STATUS_USAGE,
            "%s has runs of %zu points that this command does not ask for, and they would be lost; "
            "repeat the first command's options, or add --json with another file",
            path, orphans);
    terminal_say(STYLE_DIM, "note", "keeping %zu finished runs of %s", taken, path);
    return true;
}

/* The other ranks need the runs to know which remain, and a search needs the sizes. */
static void tell_ranks(json_t *points)
{
    json_t *news = json_array(), *point = NULL, *run = NULL;
    size_t i = 0, j = 0;
    json_array_foreach(team_leads() ? points : NULL, i, point) {
        json_t *runs = json_array();
        json_array_foreach(json_at(point, "runs"), j, run)
            json_array_append_new(runs, joint_run_totals(run));
        json_array_append_new(
            news, json_array_size(runs)
                      ? json_pack("{s:O, s:O}", "jobs", json_at(point, "jobs"), "runs", runs)
                      : json_null());
        json_decref(runs);
    }
    news = team_tell("resume", news);
    json_array_foreach(team_leads() ? NULL : points, i, point)
        adopt_runs(point, json_array_get(news, i));
    json_decref(news);
}

bool resume_points(const char *path, const char *saved_to, const json_t *result, json_t *points,
                   struct error *error)
{
    if (!team_agree("loaded", !team_leads() || load(path, saved_to, result, points, error), error))
        return false;
    if (!team_is_alone())
        tell_ranks(points);
    return true;
}
