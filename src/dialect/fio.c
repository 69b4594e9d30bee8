/* The sections of a fio job file: their names, their order, and what a phase of them shares. */
#include "dialect/fio_job.h"

#include "base/arith.h"
#include "base/text.h"
#include "dialect/fio.h"

#include <string.h>

struct stanza {
    struct fio_job job;
    const char *name;
    size_t first_job, job_end; /* in the recipe */
    size_t phase;
    uint64_t ramp_ns, delay_ns;
    uint64_t fixed_ns; /* how long it runs, if that is known */
    bool drops_cache;
};

struct reader {
    struct recipe *recipe;
    struct stanza *stanzas;
    size_t count;
    size_t wall_phase, last_phase; /* of the latest stonewall; the highest so far */
};

/* A `name` in [global] names nothing, but a section's own replaces its header. */
static const char *stanza_name(const struct fio_job *job, size_t inherited)
{
    const struct fio_option *name = fio_find(job, "name");
    const bool own = name && name >= job->options + inherited;
    return own && !names_equal(name->value, "global") && !strpbrk(name->value, "#;\r\n")
               ? name->value
               : job->section->name;
}

static void name_jobs(struct recipe *recipe, const struct stanza *stanza)
{
    for (size_t i = stanza->first_job; i < stanza->job_end; i++) {
        const char *name = stanza->name;
        if (stanza->job_end - stanza->first_job > 1)
            name = arena_printf(&recipe->arena, "%s.%zu", name, i - stanza->first_job);
        for (size_t other = 0; other < i; other++)
            if (strcmp(recipe->jobs[other].name, name) == 0)
                name = arena_printf(&recipe->arena, "%s-%zu", name, i);
        recipe->jobs[i].name = arena_printf(&recipe->arena, "%s", name);
    }
}

static const struct stanza *find_awaited(const struct reader *reader, struct stanza *stanza)
{
    const struct fio_option *option = fio_find(&stanza->job, "wait_for");
    for (const struct stanza *other = reader->stanzas; option && other < stanza; other++)
        if (strcmp(other->name, option->value) == 0)
            return other;
    if (option)
        fio_refuse(&stanza->job, option, "no job above it is called '%s'", option->value);
    return NULL;
}

static void choose_phase(struct reader *reader, struct stanza *stanza)
{
    if (fio_flag(&stanza->job, "stonewall", false) && stanza > reader->stanzas)
        reader->wall_phase = reader->last_phase + 1;
    const struct stanza *awaited = find_awaited(reader, stanza);
    stanza->phase = MAX(reader->wall_phase, awaited ? awaited->phase + 1 : 0);
    reader->last_phase = MAX(reader->last_phase, stanza->phase);
}

/* A job that reads has its files laid out, so that one request a clone does the same. */
static void only_create_files(struct fio_job *job)
{
    static const char *const settings[][2] = {
        {"rw", "randread"}, {"number_ios", "1"}, {"loops", "1"},  {"time_based", "0"},
        {"runtime", "0"},   {"ramp_time", "0"},  {"verify", "0"},
    };
    const struct ini_entry *entry = fio_find(job, "create_only")->entry;
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        *ARENA_PUSH(&job->recipe->arena, job->options, job->count) =
            (struct fio_option){settings[i][0], settings[i][1], entry};
    recipe_note(job->recipe, "create_only: [%s] lays out its files, and reads one block a clone",
                job->section->name);
}

static bool add_stanza(struct reader *reader, const struct fio_job *globals,
                       const struct ini_section *section)
{
    struct recipe *recipe = reader->recipe;
    struct stanza *stanza = ARENA_PUSH(&recipe->arena, reader->stanzas, reader->count);
    struct fio_job *job = &stanza->job;
    *job = (struct fio_job){
        .recipe = recipe, .section = section, .unknown = globals->unknown, .error = globals->error};
    for (size_t i = 0; i < globals->count; i++)
        *ARENA_PUSH(&recipe->arena, job->options, job->count) = globals->options[i];
    fio_add_section(job, section);
    if (fio_flag(job, "create_only", false))
        only_create_files(job);

    struct section common = {0};
    const struct translation out = {recipe, &common, section->origin};
    const struct fio_load load = fio_translate_load(job, &out);
    if (fio_flag(job, "unlink", false))
        translate_toggle(&out, "unlink", true);
    stanza->first_job = recipe->job_count;
    if (!job->failed)
        fio_translate_files(job, &load, &common);
    stanza->job_end = recipe->job_count;
    stanza->name = stanza_name(job, globals->count);
    name_jobs(recipe, stanza);
    choose_phase(reader, stanza);
    stanza->ramp_ns = fio_time_ns(job, "ramp_time");
    stanza->delay_ns = fio_time_ns(job, "startdelay");
    stanza->fixed_ns = load.time_based ? fio_time_ns(job, "runtime") : 0;
    stanza->drops_cache = !load.direct && fio_flag(job, "invalidate", true);
    return !job->failed;
}

/* The jobs of a phase start together, are measured together, and each runs to its own end. */
static void check_companion(struct stanza *stanza, const struct stanza *other)
{
    struct fio_job *job = &stanza->job;
    if (stanza->delay_ns > other->delay_ns)
        fio_refuse(job, fio_find(job, "startdelay"),
                   "jobs that run together start together; use stonewall to run it after [%s]",
                   other->name);
    if (stanza->ramp_ns > other->ramp_ns)
        fio_refuse(job, fio_find(job, "ramp_time"),
                   "jobs that run together warm up together; give [%s] the same", other->name);
    if (fio_flag(job, "exitall", false) &&
        !(stanza->fixed_ns && stanza->fixed_ns == other->fixed_ns))
        fio_refuse(job, fio_find(job, "exitall"),
                   "gpuio does not stop one job when another ends; make it and [%s] time_based, "
                   "with the same runtime",
                   other->name);
}

static bool finish_stanza(const struct reader *reader, struct stanza *stanza)
{
    struct recipe *recipe = reader->recipe;
    const struct stanza *leader = stanza, *awaited = find_awaited(reader, stanza);
    bool drops_cache = false;
    for (const struct stanza *other = reader->stanzas + reader->count; other-- > reader->stanzas;) {
        if (awaited && other != awaited && other->phase == awaited->phase &&
            !fio_flag(&stanza->job, "stonewall", false))
            recipe_note(recipe, "wait_for: [%s] waits for all the jobs that run with [%s]",
                        stanza->name, awaited->name);
        if (other->phase != stanza->phase)
            continue;
        leader = other;
        drops_cache |= other->drops_cache;
        if (other != stanza)
            check_companion(stanza, other);
    }
    for (size_t i = stanza->first_job; i < stanza->job_end; i++) {
        const struct translation out = {recipe, &recipe->jobs[i], stanza->job.section->origin};
        if (stanza->ramp_ns)
            translate_number(&out, "warmup", stanza->ramp_ns);
        if (drops_cache)
            translate_toggle(&out, "drop-cache", true);
        /* Phases run in the order of their first sections, unless their names are all numbers. */
        const char *phase = recipe->jobs[leader->first_job].name;
        if (reader->last_phase)
            translate_text(&out, "phase",
                           arena_printf(&recipe->arena, "%s%s",
                                        phase[strspn(phase, "0123456789")] ? "" : "job", phase));
    }
    return !stanza->job.failed;
}

bool fio_read(struct recipe *recipe, const struct ini *ini, struct error *error)
{
    struct reader reader = {.recipe = recipe};
    struct fio_job globals = {.recipe = recipe, .error = error};
    for (size_t i = 0; i < ini->count; i++) {
        if (ini_is_global(&ini->sections[i]))
            fio_add_section(&globals, &ini->sections[i]);
        else if (!add_stanza(&reader, &globals, &ini->sections[i]))
            return false;
        if (globals.failed)
            return false;
    }
    fio_refuse_unknown(&globals);
    if (globals.failed)
        return false;
    if (reader.count == 0)
        return fail(error, STATUS_USAGE,
                    "%s has fio's options but no job; add a section, such as [job]", ini->path);
    for (size_t i = 0; i < reader.count; i++)
        if (!finish_stanza(&reader, &reader.stanzas[i]))
            return false;
    return true;
}
