#include "dialect/fio_options.h"

#include "base/text.h"

#include <stdarg.h>
#include <string.h>

/* Each word of these lists is NAME, NAME/ALIAS or NAME=VALUE. */

static const char translated[] =
    "allow_file_create ba/blockalign bs/blocksize bsrange/blocksize_range bssplit buffered cpumask "
    "cpus_allowed create_only cuda_io direct directory do_verify end_fsync exitall fdatasync "
    "file_service_type "
    "filename filename_format filesize fsync fsync_on_close gpu_dev_ids hipri invalidate "
    "io_size/io_limit iodepth iodepth_low ioengine kb_base loops mem/iomem name norandommap "
    "nrfiles/nr_files "
    "numa_cpu_nodes numa_mem_policy number_ios numjobs offset/fileoffset offset_align "
    "offset_increment overwrite ramp_time randseed rate rate_iops rate_process refill_buffers "
    "runtime/timeout "
    "rw/readwrite rwmixread rwmixwrite size sqthread_poll startdelay stonewall/wait_for_previous "
    "time_based unlink verify verify_only wait_for";

/* They steer fio's own machinery or output, or only qualify an option that is refused. */
static const char passed[] =
    "allow_mounted_write allrandrepeat block_error_percentiles bwavgtime clat_percentiles "
    "clocksource continue_on_error cpus_allowed_policy create_fsync create_on_open "
    "create_serialize description disable_bw_measurement/disable_bw disable_clat disable_lat "
    "disable_slat disk_util error_dump exit_what exitall_on_error experimental_verify fadvise_hint "
    "fallocate fixedbufs force_async group_reporting gtod_cpu gtod_reduce hugepage-size "
    "io_submit_mode iodepth_batch/iodepth_batch_submit "
    "iodepth_batch_complete_min/iodepth_batch_complete iodepth_batch_complete_max iopsavgtime "
    "lat_percentiles log_alternate_epoch log_alternate_epoch_clock_id log_avg_msec log_compression "
    "log_compression_cpus log_entries log_hist_coarseness log_hist_msec log_issue_time "
    "log_max_value/log_window_value log_offset log_prio log_store_compressed log_unix_epoch "
    "mem_align/iomem_align new_group nice nonvectored openfiles per_job_logs "
    "percentile_list random_generator randrepeat rate_cycle/ratecycle registerfiles "
    "scramble_buffers significant_figures slat_percentiles softrandommap sqthread_poll_cpu stats "
    "thread unified_rw_reporting unique_filename unit_base userspace_reap verify_async "
    "verify_async_cpus verify_dump verify_fatal verify_header_seed verify_interval verify_offset "
    "verify_state_load verify_state_save verify_write_sequence job_start_clock_id "
    "buffer_compress_chunk cgroup_nodelete dedupe_mode flow_id flow_sleep hipri_percentage "
    "latency_percentile latency_run latency_window rate_ignore_thinktime "
    "steadystate_check_interval/ss_interval steadystate_duration/ss_dur "
    "steadystate_ramp_time/ss_ramp thinktime_blocks thinktime_blocks_type thinktime_spin";

static const char logs[] = "write_bw_log write_hist_log write_iolog write_iops_log write_lat_log";

/* They change the load, unless they have the value that stands here. */
static const char refused[] =
    "atomic=0 bs_is_seq_rand=0 bs_unaligned=0 blocksize_unaligned=0 buffer_compress_percentage=0 "
    "buffer_pattern cgroup cgroup_weight cmd_type cmdprio cmdprio_bssplit cmdprio_class "
    "cmdprio_percentage=0 dedupe_global=0 dedupe_percentage=0 "
    "dedupe_working_set_percentage exec_postrun exec_prerun file_append=0 fill_device=0 fill_fs=0 "
    "flow=0 gid ignore_error ignore_zone_limits ioscheduler job_max_open_zones "
    "latency_target=0 lockfile=none lockmem=0 max_latency=0 max_open_zones merge_blktrace_file "
    "nowait=0 opendir percentage_random=100 pre_read=0 prio=0 prioclass=0 profile "
    "random_distribution=random rate_iops_min=0 rate_min=0 ratemin=0 read_beyond_wp read_iolog "
    "read_iolog_chunked replay_align replay_no_stall replay_redirect replay_scale replay_skip "
    "replay_time_scale rw_sequencer=sequential serialize_overlap=0 steadystate/ss sync=0 sync=none "
    "sync_file_range thinktime=0 thinktime_iotime trim_backlog trim_backlog_batch "
    "trim_percentage=0 trim_verify_zero uid uncached=0 unlink_each_loop=0 verify_backlog=0 "
    "verify_backlog_batch verify_pattern write_barrier=0 write_hint=none zero_buffers=0 "
    "zone_reset_frequency zone_reset_threshold zonecapacity zonemode=none zonerange zonesize "
    "zoneskip";

struct word {
    char name[40], other[40]; /* longer than any in the lists */
    char joint;               /* '/', '=' or NUL */
};

static bool next_word(const char **list, struct word *word)
{
    const size_t length = strcspn(*list, " "), name_length = strcspn(*list, " /=");
    *word = (struct word){0};
    memcpy(word->name, *list, name_length);
    if (name_length < length) {
        word->joint = (*list)[name_length];
        memcpy(word->other, *list + name_length + 1, length - name_length - 1);
    }
    *list += length + ((*list)[length] == ' ');
    return length > 0;
}

/* Goes on from where the last call left the list. */
static bool find_word(const char **list, const char *key, struct word *word)
{
    while (next_word(list, word))
        if (names_equal(word->name, key) || (word->joint == '/' && names_equal(word->other, key)))
            return true;
    return false;
}

static bool has_word(const char *list, const char *key, struct word *word)
{
    return find_word(&list, key, word);
}

static const char *const vocabulary[] = {translated, passed, logs, refused};

bool fio_knows(const char *key)
{
    struct word word;
    for (size_t i = 0; i < COUNT_OF(vocabulary); i++)
        if (has_word(vocabulary[i], key, &word))
            return true;
    return false;
}

void fio_refuse(struct fio_job *job, const struct fio_option *option, const char *format, ...)
{
    if (job->failed)
        return;
    job->failed = true;
    va_list args;
    va_start(args, format);
    vsnprintf(job->error->text, sizeof job->error->text, format, args);
    va_end(args);
    job->error->status = STATUS_USAGE;
    error_prefix(job->error, "%s", option ? option->entry->origin : job->section->origin);
}

void fio_refuse_unknown(struct fio_job *job)
{
    if (!job->unknown)
        return;
    const struct fio_option *option = &(struct fio_option){job->unknown->key, NULL, job->unknown};
    struct suggestion suggestion = {.typed = option->name};
    struct word word;
    for (size_t i = 0; i < COUNT_OF(vocabulary); i++)
        for (const char *list = vocabulary[i]; next_word(&list, &word);)
            suggestion_offer(&suggestion, arena_printf(&job->recipe->arena, "%s", word.name));
    if (suggestion.best)
        fio_refuse(job, option, "not a fio option that gpuio knows; did you mean %s?",
                   suggestion.best);
    else
        fio_refuse(job, option, "not a fio option that gpuio knows; docs/fio.md lists them");
}

static void refuse_unless_neutral(struct fio_job *job, const struct fio_option *option)
{
    struct word word;
    for (const char *list = refused; find_word(&list, option->name, &word);)
        if (word.joint == '=' && names_equal(word.other, option->value))
            return;
    fio_refuse(job, option,
               "gpuio does not support this fio option, and the load would not be the same "
               "without it; remove the line to run the rest");
}

static void add_entry(struct fio_job *job, const struct ini_entry *entry)
{
    struct arena *arena = &job->recipe->arena;
    struct word word;
    struct fio_option option = {.name = entry->key, .entry = entry};
    if (has_word(passed, entry->key, &word))
        return;
    if (has_word(logs, entry->key, &word)) {
        recipe_note(job->recipe, "%s: no such log is written; --json holds a time series",
                    word.name);
        return;
    }
    if (!fio_knows(entry->key)) {
        job->unknown = job->unknown ? job->unknown : entry;
        return;
    }
    option.value = ini_value(arena, entry, INI_FIO, job->error);
    if (!option.value) {
        job->failed = true;
    } else if (!has_word(translated, entry->key, &word)) {
        refuse_unless_neutral(job, &option);
    } else if (!*option.value) {
        fio_refuse(job, &option, "it needs a value");
    } else {
        option.name = arena_printf(arena, "%s", word.name);
        *ARENA_PUSH(arena, job->options, job->count) = option;
    }
}

void fio_add_section(struct fio_job *job, const struct ini_section *section)
{
    for (size_t i = 0; i < section->count && !job->failed; i++)
        add_entry(job, &section->entries[i]);
}

const struct fio_option *fio_later(const struct fio_job *job, const char *one, const char *other)
{
    for (size_t i = job->count; i-- > 0;)
        if (strcmp(job->options[i].name, one) == 0 || strcmp(job->options[i].name, other) == 0)
            return &job->options[i];
    return NULL;
}

const struct fio_option *fio_find(const struct fio_job *job, const char *name)
{
    return fio_later(job, name, name);
}

const char *fio_text(const struct fio_job *job, const char *name, const char *otherwise)
{
    const struct fio_option *option = fio_find(job, name);
    return option ? option->value : otherwise;
}

static uint64_t parse(struct fio_job *job, const struct fio_option *option, const char *text,
                      enum fio_unit unit)
{
    uint64_t value = 0;
    struct error problem;
    if (!option->entry->typed)
        fio_refuse(job, option, "it needs a value");
    else if (!fio_parse_number(text, unit, &value, &problem))
        fio_refuse(job, option, "%s", problem.text);
    return value;
}

uint64_t fio_part(struct fio_job *job, const struct fio_option *option, const char *text)
{
    const char *base = fio_text(job, "kb_base", "1024");
    if (strcmp(base, "1024") != 0 && strcmp(base, "1000") != 0)
        fio_refuse(job, fio_find(job, "kb_base"), "it is 1000 or 1024, not '%s'", base);
    return parse(job, option, text, strcmp(base, "1000") == 0 ? FIO_DECIMAL : FIO_BINARY);
}

uint64_t fio_number(struct fio_job *job, const char *name, uint64_t otherwise)
{
    const struct fio_option *option = fio_find(job, name);
    return option ? fio_part(job, option, option->value) : otherwise;
}

uint64_t fio_time_ns(struct fio_job *job, const char *name)
{
    const struct fio_option *option = fio_find(job, name);
    return option ? parse(job, option, option->value, FIO_TIME) : 0;
}

bool fio_flag(struct fio_job *job, const char *name, bool otherwise)
{
    const struct fio_option *option = fio_find(job, name);
    if (!option)
        return otherwise;
    if (names_equal(option->value, "1") || names_equal(option->value, "true"))
        return true;
    if (!names_equal(option->value, "0") && !names_equal(option->value, "false"))
        fio_refuse(job, option, "it is 0 or 1, not '%s'", option->value);
    return false;
}

struct text_list fio_split(struct fio_job *job, const char *text, char separator)
{
    struct arena *arena = &job->recipe->arena;
    struct text_list list = {0};
    char *item = arena_alloc(arena, strlen(text) + 1, 1);
    for (char *out = item;; text++) {
        if (*text == '\\' && text[1] == separator) {
            *out++ = *++text;
        } else if (*text && *text != separator) {
            *out++ = *text;
        } else {
            *ARENA_PUSH(arena, list.items, list.count) = trim(item);
            if (!*text)
                return list;
            item = ++out;
        }
    }
}

const char *fio_native_engine(const char *engine)
{
    static const char *const others[][2] = {
        {"aio", "libaio"}, {"sync", "psync"}, {"pvsync", "psync"}, {"pvsync2", "psync"}};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (names_equal(engine, others[i][0]))
            return others[i][1];
    return engine;
}
