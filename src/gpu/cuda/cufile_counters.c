/*
 * The library's own count of the path that each request took.
 *
 * cuFileGetStatsL3 takes no size, and its struct grew in 1.19. So it is read as words, at places
 * chosen by the version of the library that is loaded, not of the header that was compiled.
 */
#include "base/alloc.h"
#include "gpu/cuda/cufile_library.h"
#include "gpu/gds.h"

#include <string.h>
#include <sys/shm.h>
#include <time.h>
#include <unistd.h>

enum {
    LEVEL1_WORDS = 64,
    LEVEL1_WORDS_FROM_1_19 = 78,
    SIZE_HISTOGRAM_WORDS = 64,
    BATCH_TOTAL_WORD = 50, /* batch_total_submit_ops */
    GPU_WORDS = 31,
    GPU_SLOTS = 16,
    ROOM_WORDS = 4096,
};

struct source {
    uint32_t word;
    enum path_count count;
};

/* Batch entries count only here. Those that the library's threads take count as
 * batch_enqueued_ops and batch_mixed_io_submit_ops, which name no path. */
static const struct source batch_sources[] = {
    {34, PATH_COMPAT}, /* batch_posix_enqueued_ops */
    {40, PATH_NVFS},   /* batch_nvfs_submit_ops */
    {42, PATH_P2PDMA}, /* batch_p2p_submit_ops */
    {44, PATH_COMPAT}, /* batch_aio_submit_ops */
    {46, PATH_COMPAT}, /* batch_iouring_submit_ops */
};
/* n_p2p_, n_nvfs_, n_posix_, n_unaligned_ and n_dr_reads, then the same for writes. */
static const struct source gpu_sources[] = {
    {7, PATH_P2PDMA},     {8, PATH_NVFS},      {9, PATH_COMPAT}, {10, PATH_UNALIGNED},
    {11, PATH_REROUTED},  {20, PATH_P2PDMA},   {21, PATH_NVFS},  {22, PATH_COMPAT},
    {23, PATH_UNALIGNED}, {24, PATH_REROUTED},
};

static CUfileError_t (*get_stats)(void *);
static struct error no_counters = {.status = STATUS_UNAVAILABLE, .text = "--observe-path is off"};

static void start_counters(void)
{
    CUfileError_t (*set_level)(int) = NULL;
    CUfileError_t (*start)(void) = NULL;
    if (!library_find(cufile.library, (struct library_symbol){"cuFileSetStatsLevel", &set_level}) ||
        !library_find(cufile.library, (struct library_symbol){"cuFileStatsStart", &start}))
        error_set(
            &no_counters, STATUS_UNAVAILABLE,
            "libcufile before 1.15 logs its counters only as it closes, at the logging level INFO");
    else if (cufile_check(set_level(3), "cuFileSetStatsLevel", &no_counters) &&
             cufile_check(start(), "cuFileStatsStart", &no_counters))
        library_find(cufile.library, (struct library_symbol){"cuFileGetStatsL3", &get_stats});
}

/* With statistics on, the library makes a segment for gds_stats under this process's id, which
 * would outlive a crash. Marked like this, it goes when the process does. */
static void disown_shared_memory(time_t started)
{
    const int id = shmget(getpid(), 0, 0);
    struct shmid_ds segment;
    if (id >= 0 && shmctl(id, IPC_STAT, &segment) == 0 && segment.shm_cpid == getpid() &&
        segment.shm_ctime >= started)
        shmctl(id, IPC_RMID, NULL);
}

bool gds_start(bool keep_counters, struct error *error)
{
    const time_t started = time(NULL);
    if (!cufile_load(error))
        return false;
    if (!cufile_check(cufile.cuFileDriverOpen(), "cuFileDriverOpen", error))
        return error_classify(error, ERROR_CUFILE_REFUSED);
    if (keep_counters)
        start_counters();
    disown_shared_memory(started);
    return true;
}

bool gds_count_paths(uint64_t counts[PATH_COUNTS], struct error *error)
{
    if (!get_stats) {
        *error = no_counters;
        return false;
    }
    const size_t level1_words = cufile.version >= 1190 ? LEVEL1_WORDS_FROM_1_19 : LEVEL1_WORDS;
    const size_t first_gpu = level1_words + SIZE_HISTOGRAM_WORDS + 1;
    const size_t end = first_gpu + GPU_SLOTS * GPU_WORDS;
    uint64_t words[ROOM_WORDS] = {0};
    words[end] = UINT64_MAX;
    if (!cufile_check(get_stats(words), "cuFileGetStatsL3", error))
        return false;
    const uint32_t gpu_count = (uint32_t)words[first_gpu - 1];
    if (words[end] != UINT64_MAX || gpu_count > GPU_SLOTS)
        return fail(error, STATUS_UNAVAILABLE,
                    "this libcufile lays out its counters in a way that gpuio does not know");

    memset(counts, 0, PATH_COUNTS * sizeof *counts);
    counts[PATH_BATCHED] = words[BATCH_TOTAL_WORD];
    for (size_t i = 0; i < COUNT_OF(batch_sources); i++) {
        counts[batch_sources[i].count] += words[batch_sources[i].word];
        counts[PATH_BATCHED_TOLD] += words[batch_sources[i].word];
    }
    for (size_t gpu = 0; gpu < gpu_count; gpu++)
        for (size_t i = 0; i < COUNT_OF(gpu_sources); i++)
            counts[gpu_sources[i].count] +=
                words[first_gpu + gpu * GPU_WORDS + gpu_sources[i].word];
    return true;
}
