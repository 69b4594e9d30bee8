#include "run/targets.h"

#include "base/arith.h"
#include "run/common_files.h"
#include "run/footprint.h"
#include "run/layout.h"
#include "run/safety.h"
#include "team/team.h"

#include <fcntl.h>
#include <unistd.h>

struct preparation {
    const struct ledger *ledger;
    struct created *created;
    struct arena *plan_arena, arena;
    json_t *numbers; /* of the point's files, by path */
    json_t *listed;  /* the paths in `missing` */
    struct layout_file *missing;
    size_t missing_count;
    struct common_files common;
};

/* Each file of a point has a number, on whichever rank, so that a block which lands in the wrong
 * one is noticed. */
static struct pattern new_pattern(struct preparation *preparation, const struct job *job,
                                  const char *path)
{
    if (job->options.data_format == DATA_GDSIO_BATCH)
        return (struct pattern){.kind = PATTERN_GDSIO_BATCH};
    if (job->options.data_format == DATA_GDSIO)
        return (struct pattern){.kind = PATTERN_GDSIO}; /* each worker puts in its number */
    if (!json_object_get(preparation->numbers, path))
        json_object_set_new_nocheck(preparation->numbers, path,
                                    json_count(json_object_size(preparation->numbers)));
    const json_int_t number = json_integer_value(json_object_get(preparation->numbers, path));
    const uint32_t owner = job_has_rank_files(job) ? team_place()->rank : 0;
    return (struct pattern){job->options.seed, (uint32_t)number * job->ranks + owner,
                            PATTERN_VERIFIABLE};
}

static void list_if_lacking(struct preparation *preparation, const struct job *job, size_t index,
                            const char *path, const struct datafile *file)
{
    const bool is_common = job->ranks > 1 && !job_has_rank_files(job);
    const uint32_t read_percent = options_read_percent(&job->options);
    const uint64_t layout_bytes = ledger_layout_bytes(preparation->ledger, job, index);
    const struct layout_file lack = {path, MAX(layout_bytes, job_file_range(job, index).end),
                                     job->patterns[index]};
    struct common_files *common = &preparation->common;
    if (is_common && read_percent < 100 && file->kind != DATAFILE_DEVICE &&
        file->size_bytes < lack.size_bytes)
        *ARENA_PUSH(&common->arena, common->to_reserve, common->reserve_count) = lack;
    if (file->kind != DATAFILE_MISSING || (read_percent == 0 && !layout_bytes) ||
        json_object_get(preparation->listed, path))
        return;
    json_object_set_new_nocheck(preparation->listed, path, json_true());
    if (is_common)
        *ARENA_PUSH(&common->arena, common->to_lay_out, common->lay_out_count) = lack;
    else
        *ARENA_PUSH(&preparation->arena, preparation->missing, preparation->missing_count) = lack;
}

/* A rank makes its own files, also when --shift has another read them. */
static bool find_missing(struct preparation *preparation, struct job *job, struct error *error)
{
    created_make_folder(preparation->created, job);
    for (size_t i = 0; i < job->files.count; i++) {
        const char *path = job_file_of_rank(job, i, team_place()->rank, &preparation->arena);
        struct datafile file;
        if (!ledger_check_access(job, path, &file, error))
            return false;
        job->patterns[i] = new_pattern(preparation, job, path);
        list_if_lacking(preparation, job, i, path, &file);
    }
    return true;
}

static bool lay_out_missing(struct preparation *preparation, bool quiet, struct error *error)
{
    const struct layout_file *files = preparation->missing;
    const size_t count = preparation->missing_count;
    if (count == 0)
        return true;
    if (!quiet)
        layout_announce(files, count);
    struct layout *layout = layout_new(files, count, preparation->common.timeout_ns);
    const bool filled = layout_begin(layout, error) && layout_fill(layout, 0, 1, !quiet, error);
    const size_t named = layout_end(layout, filled, error);
    for (size_t i = 0; i < named; i++)
        created_add_file(preparation->created, files[i].path);
    return named == count;
}

static bool rewrites_every_byte(const struct job *job, struct byte_range range, uint64_t size_bytes)
{
    const struct options *options = &job->options;
    const bool exact = !rw_is_random(options->rw) ||
                       (!options->bs_mix.count && options->align_bytes == options->block_bytes);
    return options_read_percent(options) == 0 && exact && !options->runtime_ns && !options->ops &&
           !job_writes_sparsely(job) && !options->offset_step_bytes && range.start == 0 &&
           range.end >= size_bytes;
}

/* New data shows a lost write. But a file that is written in part must keep its pattern, or it
 * could not be checked as a whole. */
static void choose_written_pattern(struct job *job, size_t index, uint64_t size_bytes,
                                   struct arena *arena)
{
    const char *path = job->files.items[index];
    const struct byte_range range = job_file_range(job, index), whole = {0, size_bytes};
    struct pattern old = {0};
    if (!(datafile_identify(path, range, &old) && old.kind == PATTERN_VERIFIABLE) &&
        !(datafile_identify(path, whole, &old) && old.kind == PATTERN_VERIFIABLE))
        return;
    if (rewrites_every_byte(job, range, size_bytes)) {
        job->patterns[index].seed += old.seed == job->patterns[index].seed;
        return;
    }
    job->patterns[index] = old;
    if (job->options.verify)
        job_note(job, arena,
                 "these writes repeat the pattern that the file has, so --verify finds "
                 "damage but not a lost write; one pass over the whole file finds both");
}

static bool prepare_to_write(struct preparation *preparation, struct job *job, size_t index,
                             struct error *error)
{
    const char *path = job->files.items[index];
    struct datafile file;
    if (!datafile_stat(path, &file, error) ||
        !created_reserve(path, job_file_range(job, index).end, preparation->common.timeout_ns,
                         preparation->created, error))
        return false;
    if (file.kind != DATAFILE_MISSING && job->options.fill == FILL_UNIQUE &&
        job->options.data_format == DATA_GPUIO)
        choose_written_pattern(job, index, file.size_bytes, preparation->plan_arena);
    return true;
}

static void note_repeated_data(struct job *job, struct arena *arena)
{
    const struct options *options = &job->options;
    if (options->verify && (options->warmup_ns || options->runtime_ns || options->loops > 1))
        job_note(job, arena,
                 "every pass and the warm-up write the same bytes, so --verify finds a lost write "
                 "only in the first; a single pass with no warm-up finds any");
    if (options->fill == FILL_ONCE && job_registers_each_block(job))
        job_note(job, arena,
                 "%s repeats its data every %s; on storage that compresses or deduplicates, use "
                 "--fill unique",
                 options->engine,
                 format_bytes((double)job_used_slots(job, IO_WRITE) *
                              options_block_bytes(options, false))
                     .text);
}

/* Dirty pages cannot be dropped, so they are written first. */
static void drop_from_cache(const char *path)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    fdatasync(fd);
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    close(fd);
}

static bool prepare_job(struct preparation *preparation, struct job *job, struct error *error)
{
    const uint32_t read_percent = options_read_percent(&job->options);
    job->holes = NULL;
    if (read_percent < 100)
        note_repeated_data(job, preparation->plan_arena);
    for (size_t i = 0; i < job->files.count; i++) {
        if ((job->rank != team_place()->rank &&
             !common_files_check_visible(
                 job->files.items[i], "--shift needs a file system that all hosts mount", error)) ||
            (read_percent < 100 && !prepare_to_write(preparation, job, i, error)) ||
            (read_percent > 0 && !safety_check_content(job, i, preparation->plan_arena, error)))
            return false;
        if (job->options.drop_cache)
            drop_from_cache(job->files.items[i]);
    }
    return safety_choose_direct(job, preparation->plan_arena, error);
}

bool targets_prepare(struct point *point, const struct ledger *ledger, struct created *created,
                     struct arena *arena, bool quiet, struct error *error)
{
    struct preparation preparation = {.ledger = ledger,
                                      .created = created,
                                      .plan_arena = arena,
                                      .numbers = json_object(),
                                      .listed = json_object(),
                                      .common.timeout_ns = point_options(point)->timeout_ns};
    bool ok = true;
    for (struct job *job = point->jobs; ok && job < point->jobs + point->job_count; job++)
        ok = !job_does_io(job) || find_missing(&preparation, job, error);
    if (!team_is_alone())
        common_files_unite(&preparation.common);
    ok = team_agree("looked", ok, error) &&
         common_files_make(&preparation.common, created, quiet, error) &&
         team_agree("laid out", lay_out_missing(&preparation, quiet, error), error);
    const bool laid_out = ok;
    for (struct job *job = point->jobs; ok && job < point->jobs + point->job_count; job++)
        ok = !job_does_io(job) || prepare_job(&preparation, job, error);
    json_decref(preparation.numbers);
    json_decref(preparation.listed);
    arena_free(&preparation.arena);
    arena_free(&preparation.common.arena);
    return laid_out && team_agree("prepared", ok, error);
}
