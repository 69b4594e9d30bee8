/*
 * The files of a fio job. A native job has one target and workers that are alike, so a section
 * becomes several jobs where it names several files, or where its clones differ.
 */
#include "dialect/fio_job.h"

#include "base/arith.h"
#include "base/text.h"
#include "plan/plan.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <strings.h>

struct layout {
    struct fio_job *job;
    struct fio_load load;
    const struct section *common;
    struct text_list folders; /* at least one; "" for none */
    struct text_list names;   /* none if they are generated */
    uint64_t files;           /* of a clone */
    uint64_t spare_depth;     /* so many of the names get one more request in flight */
};

static const char *join_path(struct arena *arena, const char *folder, const char *name)
{
    const bool bare = !*folder || folder[strlen(folder) - 1] == '/';
    return arena_printf(arena, "%s%s%s", folder, bare || *name == '/' ? "" : "/", name);
}

/* filename_format, with the two numbers spelled as given. */
static const char *generated_name(struct fio_job *job, const char *clone, const char *file)
{
    const char *const keywords[][2] = {{"$jobname", job->section->name},
                                       {"$jobnum", clone},
                                       {"$filenum", file},
                                       {"$clientuid", ""}};
    const char *format = fio_text(job, "filename_format", "$jobname.$jobnum.$filenum");
    char name[PATH_MAX] = "";
    for (size_t used = 0; *format && used < sizeof name;) {
        size_t i = 0;
        while (i < COUNT_OF(keywords) &&
               strncasecmp(format, keywords[i][0], strlen(keywords[i][0])) != 0)
            i++;
        const bool plain = i == COUNT_OF(keywords);
        used += (size_t)snprintf(name + used, sizeof name - used, "%.*s", plain ? 1 : PATH_MAX,
                                 plain ? format : keywords[i][1]);
        format += plain ? 1 : strlen(keywords[i][0]);
    }
    return arena_printf(&job->recipe->arena, "%s", name);
}

/* Every `filename` adds to those before it, the global ones too. */
static struct text_list given_names(struct fio_job *job)
{
    struct arena *arena = &job->recipe->arena;
    struct text_list names = {0};
    for (const struct fio_option *option = job->options;
         option && option < job->options + job->count; option++) {
        if (strcmp(option->name, "filename") != 0)
            continue;
        const struct text_list own = fio_split(job, option->value, ':');
        for (size_t i = 0; i < own.count; i++) {
            if (strcmp(own.items[i], "-") == 0)
                fio_refuse(job, option, "stdin and stdout cannot be targets");
            if (*own.items[i])
                *ARENA_PUSH(arena, names.items, names.count) = own.items[i];
        }
    }
    if (names.count == 0 && starts_with(job->section->name, "/dev/"))
        *ARENA_PUSH(arena, names.items, names.count) = job->section->name;
    return names;
}

static void check_file_order(struct fio_job *job, enum rw rw)
{
    const struct fio_option *option = fio_find(job, "file_service_type");
    const char *order = fio_split(job, option ? option->value : "roundrobin", ':').items[0];
    if (!option || names_equal(order, rw_is_random(rw) ? "random" : "sequential"))
        return;
    if (names_equal(order, "roundrobin") || names_equal(order, "sequential") ||
        names_equal(order, "random"))
        recipe_note(job->recipe, "file_service_type=%s: a worker takes its files %s instead", order,
                    rw_is_random(rw) ? "at random" : "one after the other");
    else
        fio_refuse(job, option, "gpuio uses all of a job's files equally; remove the line");
}

/* --dir stands for `directory`, and --file for the whole path. */
static void find_files(struct layout *layout)
{
    struct fio_job *job = layout->job;
    struct arena *arena = &job->recipe->arena;
    const char *file_flag = flag_value(job->recipe, "file");
    const char *dir_flag = flag_value(job->recipe, "dir");
    if (file_flag || dir_flag)
        *ARENA_PUSH(arena, layout->folders.items, layout->folders.count) =
            file_flag ? "" : dir_flag;
    else
        layout->folders = fio_split(job, fio_text(job, "directory", ""), ':');
    if (file_flag)
        *ARENA_PUSH(arena, layout->names.items, layout->names.count) = file_flag;
    else
        layout->names = given_names(job);
    for (size_t i = 0; !file_flag && dir_flag && i < layout->names.count; i++)
        if (*layout->names.items[i] == '/')
            layout->names.items[i] = basename(layout->names.items[i]);
    if (layout->names.count)
        layout->folders.count = 1;
    layout->files = layout->names.count ? layout->names.count : fio_number(job, "nrfiles", 1);
    if (layout->files == 0 || layout->files > FILE_LIMIT)
        fio_refuse(job, fio_later(job, "nrfiles", "filename"), "a job has 1 to %d files",
                   FILE_LIMIT);
    if (layout->files > 1)
        check_file_order(job, layout->load.rw);
}

static const char *clone_folder(const struct layout *layout, uint64_t clone)
{
    return layout->folders.items[clone % layout->folders.count];
}

/* The path of a given name, or of the clone's first generated one. */
static const char *clone_path(const struct layout *layout, size_t name, uint64_t clone)
{
    struct arena *arena = &layout->job->recipe->arena;
    return join_path(
        arena, clone_folder(layout, clone),
        layout->names.count
            ? layout->names.items[name]
            : generated_name(layout->job, arena_printf(arena, "%" PRIu64, clone), "0"));
}

static struct fio_range clone_range(const struct layout *layout, size_t name, uint64_t clone)
{
    const char *path = clone_path(layout, name, clone);
    const uint64_t file_bytes = existing_bytes(path);
    if (file_bytes == AUTO && !fio_flag(layout->job, "allow_file_create", true) &&
        !flag_value(layout->job->recipe, "dry-run"))
        fio_refuse(layout->job, fio_find(layout->job, "allow_file_create"), "%s does not exist",
                   path);
    return fio_find_range(layout->job, &layout->load, clone, layout->files,
                          file_bytes ? file_bytes : AUTO);
}

static void translate_target(const struct layout *layout, const struct translation *out,
                             size_t name, uint64_t clone, bool alone)
{
    struct recipe *recipe = layout->job->recipe;
    if (layout->names.count && !flag_value(recipe, "dir")) {
        translate_text(out, "file", clone_path(layout, name, clone));
        return;
    }
    const char *folder = clone_folder(layout, clone);
    const char *number = alone ? arena_printf(&recipe->arena, "%" PRIu64, clone) : "{worker}";
    const char *template = layout->names.count ? layout->names.items[name]
                                               : generated_name(layout->job, number, "{file}");
    /* Folders that all the files share belong to the target. */
    const char *start = template + strcspn(template, "{");
    while (start > template && start[-1] != '/')
        start--;
    if (start > template && !flag_value(recipe, "dir")) {
        folder = join_path(&recipe->arena, folder,
                           arena_printf(&recipe->arena, "%.*s", (int)(start - template), template));
        template = start;
    }
    translate_text(out, "dir", *folder ? folder : ".");
    translate_text(out, "file-name", template);
    if (!layout->names.count && layout->files > 1)
        translate_number(out, "files", layout->files);
}

static void translate_gpus(const struct translation *out, const struct text_list *gpus,
                           uint64_t first_clone, uint64_t clones)
{
    const char *set = "";
    for (uint64_t i = 0; i < MIN(clones, gpus->count); i++)
        set = arena_printf(&out->recipe->arena, "%s%s%s", set, i ? "+" : "",
                           gpus->items[(first_clone + i) % gpus->count]);
    if (*set)
        translate_text(out, "gpu", set);
}

/* One native job: `clones` clones from the first on, in one of the given names if there are any. */
static void add_job(const struct layout *layout, size_t name, uint64_t first, uint64_t clones,
                    uint64_t step_bytes)
{
    struct fio_job *job = layout->job;
    struct recipe *recipe = job->recipe;
    const struct fio_load *load = &layout->load;
    if (recipe->job_count == JOB_LIMIT) {
        fio_refuse(job, NULL, "it would make more than the limit of %d jobs", JOB_LIMIT);
        return;
    }
    const struct translation out = {recipe, recipe_add_job(recipe, ""), job->section->origin};
    translate_target(layout, &out, name, first, clones < load->clones);
    const struct fio_range range = clone_range(layout, name, first);
    if (range.size_bytes != AUTO)
        translate_number(&out, "size", range.size_bytes);
    else if (!flag_value(recipe, "size") && !fio_find(job, "size"))
        recipe_note(recipe, "a job without size uses the whole of its target, or 1g of a new file");
    if (range.offset_bytes)
        translate_number(&out, "offset", range.offset_bytes);
    if (step_bytes)
        translate_number(&out, "offset-step", step_bytes);
    else if (layout->names.count ||
             !strcasestr(fio_text(job, "filename_format", "$jobnum"), "$jobnum"))
        translate_toggle(&out, "split", false);
    translate_number(&out, "threads", clones);
    translate_number(&out, "depth", load->depth + (name < layout->spare_depth));
    translate_gpus(&out, &load->gpus, first, clones);
    const uint64_t loops = MIN(load->loops, UINT32_MAX) * MIN(range.passes, UINT32_MAX);
    if (range.ops) /* the jobs of several names share them */
        translate_number(
            &out, "ops",
            (uint64_t)fminl((long double)range.ops * loops / MAX(layout->names.count, 1),
                            INT64_MAX));
    else if (!load->time_based && (loops > 1 || fio_time_ns(job, "runtime")))
        translate_number(&out, "loops", loops);
    if (load->rate_iops)
        translate_number(&out, "rate-iops", load->rate_iops * clones);
    if (load->rate_bytes)
        translate_number(&out, "rate-bytes", load->rate_bytes * clones);
    for (size_t i = 0; i < layout->common->count; i++)
        *ARENA_PUSH(&recipe->arena, out.section->settings, out.section->count) =
            layout->common->settings[i];
}

/* Whether the clones differ only by a constant step in their offsets. */
static bool clones_are_alike(const struct layout *layout, size_t name, uint64_t *step_bytes)
{
    const uint64_t last = layout->load.clones - 1;
    const struct text_list *gpus = &layout->load.gpus;
    const struct fio_range first = clone_range(layout, name, 0);
    const struct fio_range final = clone_range(layout, name, last);
    *step_bytes = last ? clone_range(layout, name, 1).offset_bytes - first.offset_bytes : 0;
    for (size_t i = 0; i < MIN(gpus->count, layout->load.clones); i++)
        for (size_t j = 0; j < i; j++)
            if (strcmp(gpus->items[i], gpus->items[j]) == 0)
                return false;
    return (layout->folders.count == 1 || last == 0) &&
           final.offset_bytes == first.offset_bytes + last * *step_bytes &&
           (final.size_bytes == first.size_bytes || *step_bytes == 0);
}

/* Each named file gets a job of its own, with its share of the requests in flight. */
static void share_between_names(struct layout *layout)
{
    struct fio_load *load = &layout->load;
    const uint64_t count = layout->names.count;
    const bool clones_divide = load->clones % count == 0 &&
                               !fio_find(layout->job, "offset_increment") && load->gpus.count <= 1;
    const bool by_depth = load->depth % count == 0 || (!clones_divide && load->depth > count);
    if (by_depth) {
        layout->spare_depth = load->depth % count;
        load->depth /= count;
        load->rate_iops = div_round_up(load->rate_iops, count);
        load->rate_bytes = div_round_up(load->rate_bytes, count);
    } else if (clones_divide) {
        load->clones /= count;
        load->loops = MIN(load->loops, UINT32_MAX) * count;
    } else {
        fio_refuse(layout->job, fio_find(layout->job, "filename"),
                   "each of the %" PRIu64
                   " files becomes a job, so iodepth must be at least that, or "
                   "numjobs a multiple of it; or give each file a section",
                   count);
    }
    recipe_note(layout->job->recipe,
                "[%s]: each of its %" PRIu64 " files is a job, with a share of %s",
                layout->job->section->name, count, by_depth ? "iodepth" : "numjobs");
}

void fio_translate_files(struct fio_job *job, const struct fio_load *load,
                         const struct section *common)
{
    struct layout layout = {.job = job, .load = *load, .common = common};
    find_files(&layout);
    if (layout.names.count > 1)
        share_between_names(&layout);
    for (size_t name = 0; name < MAX(layout.names.count, 1) && !job->failed; name++) {
        uint64_t step_bytes = 0;
        if (clones_are_alike(&layout, name, &step_bytes))
            add_job(&layout, name, 0, layout.load.clones, step_bytes);
        else
            for (uint64_t clone = 0; clone < layout.load.clones && !job->failed; clone++)
                add_job(&layout, name, clone, 1, 0);
    }
}
