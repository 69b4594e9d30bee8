/* What a fio job does: its pattern, block sizes, engine, pace and data. */
#include "dialect/fio_job.h"

#include "base/arith.h"
#include "base/text.h"
#include "options/device_syntax.h"
#include "placement/placement.h"
#include "plan/plan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool is_one_of(const char *value, const char *const *words)
{
    while (*words && !names_equal(*words, value))
        words++;
    return *words != NULL;
}
#define IS_ONE_OF(value, ...) is_one_of((value), (const char *const[]){__VA_ARGS__, NULL})

static bool is_number(const char *text)
{
    return *text && !text[strspn(text, "0123456789")];
}

static bool only_writes(enum rw rw)
{
    return rw == RW_WRITE || rw == RW_RANDWRITE;
}

/* fio's "READ,WRITE,TRIM": the last value goes on for the rest, and an empty one is "not given". */
static const char *direction_value(struct fio_job *job, const struct fio_option *option,
                                   enum operation dir)
{
    const struct text_list values = fio_split(job, option->value, ',');
    return values.items[MIN((size_t)dir, values.count - 1)];
}

/* The one value for the directions that the job uses. */
static const char *workload_value(struct fio_job *job, const struct fio_option *option, enum rw rw)
{
    const char *value = direction_value(job, option, only_writes(rw) ? OP_WRITE : OP_READ);
    if (rw_is_mixed(rw) && strcasecmp(value, direction_value(job, option, OP_WRITE)) != 0)
        fio_refuse(job, option,
                   "gpuio has one value for the reads and writes of a job; give one, or make a "
                   "section for each direction");
    return value;
}

static enum rw translate_pattern(struct fio_job *job, const struct translation *out)
{
    const char *value = fio_text(job, "rw", "read");
    enum rw rw = RW_READ;
    while (rw < RW_RANDMIXED && !names_equal(rw_name(rw), value))
        rw++;
    if (names_equal(value, "readwrite"))
        rw = RW_MIXED;
    else if (!names_equal(rw_name(rw), value))
        fio_refuse(job, fio_find(job, "rw"),
                   "'%s' is not supported; use read, write, randread, randwrite, rw or randrw",
                   value);
    if (fio_flag(job, "verify_only", false))
        rw = rw_is_random(rw) ? RW_RANDREAD : RW_READ;
    translate_text(out, "rw", rw_name(rw));
    if (fio_find(job, "randseed"))
        translate_number(out, "seed", fio_number(job, "randseed", 0));
    if (rw_is_random(rw) && fio_flag(job, "norandommap", false))
        recipe_note(job->recipe, "norandommap: random offsets still visit each block once a pass");
    return rw;
}

static uint64_t block_size(struct fio_job *job, const struct fio_option *option, const char *text)
{
    const uint64_t bytes = *text ? fio_part(job, option, text) : 4 * KIB;
    if (bytes == 0 || bytes > GIB)
        fio_refuse(job, option, "a block size is 1 byte to 1g, not %s", text);
    return job->failed ? 4 * KIB : bytes;
}

/* SIZE/PERCENT:SIZE/PERCENT..., where sizes without a percentage share what is left. */
static void translate_bssplit(struct fio_job *job, const struct translation *out,
                              struct fio_load *load, const struct fio_option *option)
{
    const struct text_list items = fio_split(job, workload_value(job, option, load->rw), ':');
    struct size_share shares[64] = {0};
    uint64_t total = 0, blanks = 0;
    if (items.count > COUNT_OF(shares))
        fio_refuse(job, option, "it takes up to %zu sizes", COUNT_OF(shares));
    for (size_t i = 0; i < items.count && !job->failed; i++) {
        const struct text_list parts = fio_split(job, items.items[i], '/');
        const bool blank = parts.count == 1 || !*parts.items[1];
        const uint64_t percent = blank ? 0 : fio_part(job, option, parts.items[1]);
        shares[i] = (struct size_share){(uint32_t)block_size(job, option, parts.items[0]),
                                        blank ? UINT32_MAX : (uint32_t)percent};
        total += MIN(percent, 101);
        blanks += blank;
    }
    if (total > 100 || total + blanks == 0)
        fio_refuse(job, option, "the percentages must add up to 100");
    const char *mix = "";
    load->block_bytes = GIB;
    for (size_t i = 0; i < items.count && !job->failed; i++) {
        const uint64_t weight =
            shares[i].weight == UINT32_MAX ? 100 - total : shares[i].weight * MAX(blanks, 1);
        if (weight == 0)
            continue;
        load->one_block_size = !*mix;
        load->block_bytes = MIN(load->block_bytes, shares[i].size_bytes);
        mix = arena_printf(&job->recipe->arena, "%s%s%s:%" PRIu64, mix, *mix ? "+" : "",
                           spell_size(shares[i].size_bytes).text, weight);
    }
    if (load->one_block_size)
        translate_number(out, "bs", load->block_bytes);
    else
        translate_text(out, "bs-mix", mix);
}

static void translate_bsrange(struct fio_job *job, const struct translation *out,
                              struct fio_load *load, const struct fio_option *option)
{
    const char *value = workload_value(job, option, load->rw);
    const struct text_list ends = fio_split(job, value, strchr(value, ':') ? ':' : '-');
    if (ends.count > 2)
        fio_refuse(job, option, "'%s' is not a range such as 4k-64k", value);
    const uint64_t one = block_size(job, option, ends.items[0]);
    const uint64_t other = block_size(job, option, ends.items[ends.count - 1]);
    load->block_bytes = MIN(one, other);
    load->one_block_size = MAX(one, other) < 2 * load->block_bytes;
    translate_size_range(out, load->block_bytes, MAX(one, other), load->block_bytes);
}

static void translate_blocks(struct fio_job *job, const struct translation *out,
                             struct fio_load *load)
{
    const struct fio_option *option = fio_find(job, "bssplit");
    if (option) {
        translate_bssplit(job, out, load, option);
    } else if ((option = fio_find(job, "bsrange"))) {
        translate_bsrange(job, out, load, option);
    } else {
        option = fio_find(job, "bs");
        load->block_bytes =
            block_size(job, option, option ? workload_value(job, option, load->rw) : "");
        load->one_block_size = true;
        translate_number(out, "bs", load->block_bytes);
    }
    option = rw_is_random(load->rw) ? fio_find(job, "ba") : NULL;
    const char *alignment = option ? workload_value(job, option, load->rw) : "";
    load->align_bytes = *alignment ? fio_part(job, option, alignment) : 0;
    if (*alignment)
        translate_number(out, "align", load->align_bytes);
}

static void find_gpus(struct fio_job *job, struct fio_load *load)
{
    const char *list = fio_text(job, "gpu_dev_ids", "0");
    load->gpus = fio_split(job, list, ':');
    for (size_t i = 0; i < load->gpus.count; i++) {
        if (!is_number(load->gpus.items[i]))
            fio_refuse(job, fio_find(job, "gpu_dev_ids"), "'%s' is not a list of GPUs such as 0:1",
                       list);
        /* fio passes the number to cudaSetDevice. */
        load->gpus.items[i] =
            arena_printf(&job->recipe->arena, CUDA_ORDINAL_PREFIX "%s", load->gpus.items[i]);
    }
}

static void translate_cufile(struct fio_job *job, const struct translation *out,
                             struct fio_load *load)
{
    const char *mode = fio_text(job, "cuda_io", "cufile");
    if (!IS_ONE_OF(mode, "cufile", "posix"))
        fio_refuse(job, fio_find(job, "cuda_io"), "it is cufile or posix, not '%s'", mode);
    translate_text(out, "engine", names_equal(mode, "posix") ? "bounce" : "gds");
    if (names_equal(mode, "posix")) { /* one read and one copy for each block */
        translate_text(out, "host-engine", "psync");
        translate_text(out, "kernel", "off");
    }
    find_gpus(job, load);
}

static void translate_polling(struct fio_job *job, const struct translation *out, bool uring)
{
    const bool completions = fio_flag(job, "hipri", false);
    const bool submissions = uring && fio_flag(job, "sqthread_poll", false);
    if (completions && (submissions || !uring))
        fio_refuse(job, fio_find(job, "hipri"),
                   "gpuio polls only with ioengine=io_uring, and not together with sqthread_poll");
    if (completions || submissions)
        translate_text(out, "poll", completions ? "io" : "sq");
}

static void keep_one_in_flight(struct fio_job *job, struct fio_load *load, const char *engine)
{
    if (load->depth > 1)
        recipe_note(job->recipe,
                    "iodepth=%" PRIu64 " has no effect: ioengine=%s keeps one request in flight, "
                    "as in fio",
                    load->depth, engine);
    load->depth = 1;
}

static void translate_engine(struct fio_job *job, const struct translation *out,
                             struct fio_load *load)
{
    const char *engine = fio_text(job, "ioengine", "psync");
    load->depth = fio_number(job, "iodepth", 1);
    if (fio_number(job, "iodepth_low", load->depth) < load->depth)
        fio_refuse(job, fio_find(job, "iodepth_low"),
                   "gpuio keeps its queue full, and does not let it drain; remove the line");
    if (flag_value(job->recipe, "engine")) {
        if (fio_find(job, "gpu_dev_ids"))
            find_gpus(job, load);
        if (names_equal(engine, "libcufile"))
            keep_one_in_flight(job, load, engine);
        return;
    }
    if (starts_with(fio_text(job, "mem", ""), "cudamalloc") && !names_equal(engine, "libcufile"))
        fio_refuse(
            job, fio_find(job, "mem"),
            "this engine cannot reach GPU memory; use ioengine=libcufile, or --engine bounce");
    translate_polling(job, out, names_equal(engine, "io_uring"));
    const char *native = fio_native_engine(engine);
    if (IS_ONE_OF(native, "io_uring", "libaio", "null")) {
        translate_text(out, "engine", native);
        return;
    }
    if (names_equal(engine, "libcufile"))
        translate_cufile(job, out, load);
    else if (names_equal(native, "psync"))
        translate_text(out, "engine", "psync");
    else
        fio_refuse(job, fio_find(job, "ioengine"),
                   "'%s' is not supported; use libcufile, io_uring, libaio, psync or sync, or "
                   "choose one of gpuio's with --engine",
                   engine);
    keep_one_in_flight(job, load, engine);
}

static void translate_duration(struct fio_job *job, const struct translation *out,
                               struct fio_load *load)
{
    const uint64_t runtime_ns = fio_time_ns(job, "runtime");
    load->time_based =
        fio_flag(job, "time_based", false) && (runtime_ns || flag_value(job->recipe, "runtime"));
    if (runtime_ns)
        translate_number(out, "runtime", runtime_ns);
    load->loops = fio_number(job, "loops", 1);
    if (load->loops == 0)
        load->loops = 1;
}

/* Returns the sum over the job's directions. fio limits each by itself, so two limits fix the mix.
 */
static uint64_t clone_rate(struct fio_job *job, const char *name, enum rw rw,
                           uint64_t *read_percent)
{
    const struct fio_option *option = fio_find(job, name);
    uint64_t rates[DATA_OPS] = {0};
    for (enum operation dir = OP_READ; option && dir <= OP_WRITE; dir++) {
        const char *text = direction_value(job, option, dir);
        if (*text && (rw_is_mixed(rw) || only_writes(rw) == (dir == OP_WRITE)))
            rates[dir] = fio_part(job, option, text);
    }
    const uint64_t sum = rates[OP_READ] + rates[OP_WRITE];
    if (sum > UINT64_MAX / WORKER_LIMIT / 2)
        fio_refuse(job, option, "'%s' is too large", option->value);
    if (!rw_is_mixed(rw) || sum == 0)
        return sum;
    if (!rates[OP_READ] || !rates[OP_WRITE])
        fio_refuse(job, option, "gpuio cannot limit one direction of a mixed job; limit both");
    const uint64_t limited_percent = (200 * rates[OP_READ] / sum + 1) / 2;
    if (limited_percent != *read_percent)
        recipe_note(job->recipe,
                    "%s limits reads and writes each, so %" PRIu64 "%% are reads, as in fio", name,
                    limited_percent);
    *read_percent = limited_percent;
    return sum;
}

static void translate_pace(struct fio_job *job, const struct translation *out,
                           struct fio_load *load)
{
    const struct fio_option *mix = fio_later(job, "rwmixread", "rwmixwrite");
    uint64_t read_percent = mix ? fio_part(job, mix, mix->value) : 50;
    if (read_percent > 100)
        fio_refuse(job, mix, "a percentage is 0 to 100");
    if (mix && strcmp(mix->name, "rwmixwrite") == 0)
        read_percent = 100 - read_percent;
    enum rw rw = load->rw;
    if (rw_is_mixed(rw) && read_percent % 100 == 0)
        rw = read_percent ? RW_READ : RW_WRITE;
    load->rate_bytes = clone_rate(job, "rate", rw, &read_percent);
    load->rate_iops = clone_rate(job, "rate_iops", rw, &read_percent);
    if (load->rate_bytes && load->rate_iops)
        fio_refuse(job, fio_later(job, "rate", "rate_iops"), "give rate or rate_iops, not both");
    if (rw_is_mixed(load->rw))
        translate_number(out, "read-percent", read_percent);
    const char *process = fio_text(job, "rate_process", "linear");
    if (!IS_ONE_OF(process, "linear", "poisson"))
        fio_refuse(job, fio_find(job, "rate_process"), "it is linear or poisson, not '%s'",
                   process);
    if (names_equal(process, "poisson") && (load->rate_bytes || load->rate_iops))
        translate_text(out, "arrival", "poisson");
}

static void translate_data(struct fio_job *job, const struct translation *out,
                           struct fio_load *load)
{
    const struct fio_option *cache = fio_later(job, "direct", "buffered");
    load->direct = cache && fio_flag(job, cache->name, false) == names_equal(cache->name, "direct");
    translate_toggle(out, "direct", load->direct);
    const bool verifiable = !IS_ONE_OF(fio_text(job, "verify", "0"), "0", "none", "null");
    if (verifiable && fio_flag(job, "do_verify", true))
        translate_toggle(out, "verify", true);
    if (load->rw == RW_READ || load->rw == RW_RANDREAD)
        return;
    if (verifiable || fio_flag(job, "refill_buffers", false))
        translate_text(out, "fill", "unique");
    const uint64_t fsync_every = fio_number(job, "fsync", 0);
    const uint64_t fdatasync_every = fio_number(job, "fdatasync", 0);
    if (fsync_every || fdatasync_every)
        translate_number(out, "fsync", fsync_every ? fsync_every : fdatasync_every);
    if (fdatasync_every && !fsync_every)
        translate_toggle(out, "fdatasync", true);
    if (fio_flag(job, "overwrite", false))
        translate_toggle(out, "lay-out", true);
    translate_toggle(out, "end-fsync",
                     fio_flag(job, "end_fsync", false) || fio_flag(job, "fsync_on_close", false));
}

struct fio_load fio_translate_load(struct fio_job *job, const struct translation *out)
{
    struct fio_load load = {.clones = fio_number(job, "numjobs", 1)};
    if (load.clones == 0 || load.clones > WORKER_LIMIT)
        fio_refuse(job, fio_find(job, "numjobs"), "it is 1 to %d", WORKER_LIMIT);
    translate_engine(job, out, &load);
    fio_refuse_unknown(job);
    load.rw = translate_pattern(job, out);
    translate_blocks(job, out, &load);
    translate_pace(job, out, &load);
    translate_duration(job, out, &load);
    translate_data(job, out, &load);
    fio_translate_placement(job, out);
    return load;
}
