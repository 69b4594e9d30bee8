#include "plan/files.h"

#include "base/text.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>

static const char *name_template(const struct options *options)
{
    return options->file_name   ? options->file_name
           : options->files > 1 ? "gpuio.{worker}.{file}"
                                : "gpuio.{worker}";
}

static const char *file_path(const struct options *options, uint32_t worker, uint32_t file,
                             struct arena *arena)
{
    char name[PATH_MAX] = "";
    size_t used = 0;
    for (const char *at = name_template(options); *at && used + 16 < sizeof name; at++) {
        const bool is_worker = starts_with(at, "{worker}");
        if (is_worker || starts_with(at, "{file}")) {
            used += (size_t)snprintf(name + used, 16, "%u", is_worker ? worker : file);
            at += strcspn(at, "}");
        } else {
            name[used++] = *at;
        }
    }
    const bool has_slash = options->dir[strlen(options->dir) - 1] == '/';
    return arena_printf(arena, "%s%s%s", options->dir, has_slash ? "" : "/", name);
}

static bool has_own_files(const struct options *options)
{
    return options->dir && strstr(name_template(options), "{worker}");
}

static void name_files(struct job *job, struct arena *arena)
{
    const struct options *options = &job->options;
    const bool own = has_own_files(options);
    const uint32_t each = options->dir ? (uint32_t)options->files : 1;
    for (uint32_t i = 0; i < options->threads; i++) {
        job->workers[i].first_file = own ? i * each : 0;
        job->workers[i].file_count = each;
        for (uint32_t file = 0; job_target(job) && (own || i == 0) && file < each; file++)
            *ARENA_PUSH(arena, job->files.items, job->files.count) =
                options->dir ? file_path(options, job->first_worker_number + i, file, arena)
                             : options->file;
    }
}

void point_name_files(struct point *point, struct arena *arena)
{
    for (struct job *job = point->jobs; job < point->jobs + point->job_count; job++) {
        /* A name that the user chose is kept as it is. */
        for (const struct job *earlier = point->jobs; earlier < job; earlier++)
            if (job->options.dir && earlier->options.dir && !job->options.file_name &&
                !earlier->options.file_name && strcmp(job->options.dir, earlier->options.dir) == 0)
                job->first_worker_number += (uint32_t)earlier->options.threads;
        if (job->files.count == 0) /* a model or a trace brings its own */
            name_files(job, arena);
    }
}

void job_assign_ranges(struct job *job, struct arena *arena)
{
    const struct options *options = &job->options;
    const bool split = job_target(job) && !has_own_files(options) && options->split == TOGGLE_ON &&
                       options->offset_step_bytes == 0;
    for (uint32_t i = 0; i < options->threads; i++) {
        struct worker_plan *worker = &job->workers[i];
        worker->offset_bytes = options->offset_bytes + i * options->offset_step_bytes;
        worker->size_bytes = options->size_bytes;
        worker->part = split ? i : 0;
        worker->parts = split ? (uint32_t)options->threads : 1;
    }
    const uint64_t blocks = howmany(options->size_bytes, options_block_bytes(options, true)) *
                            job->workers[0].file_count;
    if (split && blocks < options->threads)
        job_note(job, arena,
                 "only %u of %u threads have work: the range has no more blocks than that",
                 (unsigned)blocks, (unsigned)options->threads);
}

const struct worker_plan *job_file_user(const struct job *job, size_t file)
{
    return &job->workers[has_own_files(&job->options) ? file / job->options.files
                                                      : job->options.threads - 1];
}

struct byte_range job_file_range(const struct job *job, size_t file)
{
    if (job->file_sizes)
        return (struct byte_range){job->options.offset_bytes,
                                   job->options.offset_bytes + job->file_sizes[file]};
    const struct worker_plan *last = job_file_user(job, file);
    return (struct byte_range){has_own_files(&job->options) ? last->offset_bytes
                                                            : job->options.offset_bytes,
                               last->offset_bytes + last->size_bytes};
}
