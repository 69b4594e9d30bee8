/* Work as native job files and commands. */
#include "dialect/jobfile.h"

#include "base/text.h"
#include "dialect/ini.h"
#include "dialect/translate.h"

#include <string.h>

static bool is_overridden(const struct setting *setting, const struct section *flags)
{
    for (size_t i = 0; i < flags->count; i++) {
        const struct setting *flag = &flags->settings[i];
        if ((flag->row->type == OPTION_PATHS && setting->row->type == OPTION_PATHS) ||
            setting_overrides(flag, setting))
            return true;
    }
    return false;
}

/* These say what to do with the plan this once. Asking for the file must not put them in it. */
static bool is_momentary(const struct option_row *row)
{
    return row->offset == offsetof(struct options, format) ||
           row->offset == offsetof(struct options, dry_run);
}

static void print_settings(const struct section *section, const struct section *flags, FILE *out)
{
    for (size_t i = 0; i < section->count; i++) {
        const struct setting *setting = &section->settings[i];
        if (section == flags ? is_momentary(setting->row) : is_overridden(setting, flags))
            continue;
        fprintf(out, "%s = ", setting->row->name);
        ini_quote(out, setting->value);
        fputc('\n', out);
    }
}

void jobfile_print(const struct recipe *recipe, FILE *out)
{
    fputs("[global]\n", out);
    print_settings(&recipe->global, &recipe->flags, out);
    print_settings(&recipe->flags, &recipe->flags, out);
    for (size_t i = 0; i < recipe->job_count; i++) {
        fprintf(out, "\n[%s]\n", recipe->jobs[i].name);
        print_settings(&recipe->jobs[i], &recipe->flags, out);
    }
}

/* What the job must say about an option: nothing, where the default serves. */
static struct text_list asked_values(struct arena *arena, const struct job *job,
                                     const struct option_row *row)
{
    const struct text_list values = option_spell(&job->asked, row, arena), none = {0};
    if (row->scope == SCOPE_COMMAND || row->offset == offsetof(struct options, phase))
        return none;
    if (row->offset == offsetof(struct options, threads))
        return job->threads_given ? values : none;
    const char *initial = row->type == OPTION_FLAG ? "off" : row->initial;
    return initial && values.count == 1 && strcmp(values.items[0], initial) == 0 ? none : values;
}

static bool jobs_agree(struct arena *arena, const struct point *point, const struct option_row *row)
{
    const struct text_list first = asked_values(arena, &point->jobs[0], row);
    for (size_t i = 1; row->scope == SCOPE_JOB && i < point->job_count; i++) {
        const struct text_list other = asked_values(arena, &point->jobs[i], row);
        if (other.count != first.count ||
            (first.count && strcmp(first.items[0], other.items[0]) != 0))
            return false;
    }
    return true;
}

/* A section a job. What all jobs share, but for their paths, is global. */
static void describe_point(struct recipe *recipe, const struct point *point)
{
    for (size_t i = 0; i < point->job_count; i++)
        recipe_add_job(recipe, point->jobs[i].name);
    for (const struct option_row *row = option_rows; row < option_rows + option_row_count; row++) {
        const bool shared = row->type != OPTION_PATHS && jobs_agree(&recipe->arena, point, row);
        for (size_t i = 0; i < (shared ? 1 : point->job_count); i++) {
            const struct translation out = {recipe, shared ? &recipe->global : &recipe->jobs[i],
                                            ""};
            const struct text_list values = asked_values(&recipe->arena, &point->jobs[i], row);
            for (size_t j = 0; j < values.count; j++)
                translate_text(&out, row->name, values.items[j]);
        }
    }
}

static bool flags_suffice(const struct recipe *recipe, const struct point *point)
{
    const struct text_list *gates = &point->jobs[0].asked.expect;
    for (size_t i = 0; i < gates->count; i++)
        if (starts_with(gates->items[i], "job."))
            return false; /* it needs the jobs' names */
    for (size_t i = 0; i < recipe->job_count; i++) {
        const struct section *job = &recipe->jobs[i];
        if (job->count == 1 ? job->settings[0].row->type != OPTION_PATHS
                            : job->count > 1 || recipe->job_count > 1)
            return false;
    }
    return true;
}

static void print_flags(const struct section *section, FILE *out)
{
    for (size_t i = 0; i < section->count; i++) {
        const struct setting *setting = &section->settings[i];
        fprintf(out, " --%s", setting->row->name);
        if (setting->row->type == OPTION_FLAG)
            continue;
        fputc(*setting->value == '-' ? '=' : ' ', out);
        shell_quote(out, setting->value);
    }
}

void jobfile_print_command(const struct point *point, const char *program, FILE *out)
{
    struct recipe recipe = {0};
    describe_point(&recipe, point);
    fprintf(out, "%s run", program);
    if (flags_suffice(&recipe, point)) {
        for (size_t i = 0; i < recipe.job_count; i++)
            print_flags(&recipe.jobs[i], out);
        print_flags(&recipe.global, out);
        fputc('\n', out);
    } else {
        fputs(" - <<'EOF'\n", out);
        jobfile_print(&recipe, out);
        fputs("EOF\n", out);
    }
    recipe_free(&recipe);
}
