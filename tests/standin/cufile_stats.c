/* The route that a request is said to take, and the counters that show it. */
#include "cufile_inside.h"

#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/shm.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUfileStatsLevel3_t stats;
static int level;
static bool started;
static int segment = -1;

/* True for `percent` in every hundred numbers, evenly spread. */
static bool in_share(uint64_t number, uint64_t percent)
{
    return number * percent % 100 < percent;
}

static bool route_is(const char *name)
{
    return strcmp(setting_text("ROUTE", "compat"), name) == 0;
}

bool route_is_always_compat(void)
{
    return route_is("compat") || config()->flags[CUFILE_PARAM_FORCE_COMPAT_MODE];
}

static enum route route_wanted(const struct request *request, bool in_batch)
{
    static atomic_ullong count;
    if (route_is_always_compat() || standin_age_ms() >= setting("COMPAT_AFTER_MS", UINT64_MAX) ||
        standin_locate(request->base, 1, __func__).kind != PLACE_DEVICE ||
        (request->write && setting("COMPAT_WRITES", 0)) ||
        (in_batch && (route_is("rdma") || setting("COMPAT_BATCHES", 0))))
        return ROUTE_COMPAT;
    if (route_is("mixed") && in_share(++count, setting("COMPAT_PERCENT", 50)))
        return ROUTE_COMPAT;
    return route_is("p2pdma") ? ROUTE_P2PDMA : route_is("rdma") ? ROUTE_RDMA : ROUTE_NVFS;
}

enum route route_next(const struct request *request, bool in_batch)
{
    const enum route route = route_wanted(request, in_batch);
    return route == ROUTE_NVFS && !module_take(request, in_batch) ? ROUTE_COMPAT : route;
}

/* For gds_stats. Before 1.15 nothing is counted if that segment cannot be made. */
static bool make_segment(void)
{
    segment = shmget(getpid(), 4096, IPC_CREAT | IPC_EXCL | 0644);
    return segment >= 0 && (intptr_t)shmat(segment, NULL, 0) != -1;
}

void stats_open(void)
{
    pthread_mutex_lock(&lock);
    if (config()->sizes[CUFILE_PARAM_PROFILE_STATS] > 0 && !setting("NO_SEGMENT", 0) &&
        make_segment()) {
        level = (int)config()->sizes[CUFILE_PARAM_PROFILE_STATS];
        started = true;
    }
    int count = 0;
    cuDeviceGetCount(&count);
    stats.num_gpus = (uint32_t)count;
    FILE *log = fopen(setting_text("CUFILE_GPUS_LOG", "/dev/null"), "we");
    fprintf(log, "%d\n", count);
    fclose(log);
    for (int i = 0; i < count; i++)
        cuDeviceGetUuid_v2((CUuuid *)stats.per_gpu_stats[i].uuid, i);
    pthread_mutex_unlock(&lock);
}

void stats_close(void)
{
    pthread_mutex_lock(&lock);
    if (started && level == 3 && config()->logs_info)
        report_log(&stats);
    if (segment >= 0)
        shmctl(segment, IPC_RMID, NULL);
    pthread_mutex_unlock(&lock);
}

/* A large request is split among the library's threads, and each piece counts. */
static uint64_t piece_count(size_t size_bytes)
{
    const size_t *sizes = config()->sizes;
    const size_t piece_bytes = sizes[CUFILE_PARAM_EXECUTION_MIN_IO_THRESHOLD_SIZE_KB] * 1024;
    const size_t limit = sizes[CUFILE_PARAM_EXECUTION_MAX_REQUEST_PARALLELISM];
    const size_t pieces = piece_bytes ? size_bytes / piece_bytes : 1;
    return pieces <= 1 || limit <= 1 ? 1 : pieces < limit ? pieces : limit;
}

static void count_on_gpu(CUfilePerGpuStats_t *gpu, const struct request *request, enum route route,
                         size_t moved_bytes)
{
    const bool write = request->write;
    uint64_t *const by_route[][2] = {
        [ROUTE_COMPAT] = {&gpu->n_posix_reads, &gpu->n_posix_writes},
        [ROUTE_NVFS] = {&gpu->n_nvfs_reads, &gpu->n_nvfs_writes},
        [ROUTE_RDMA] = {&gpu->n_nvfs_reads, &gpu->n_nvfs_writes},
        [ROUTE_P2PDMA] = {&gpu->n_p2p_reads, &gpu->n_p2p_writes},
    };
    const uint64_t pieces = piece_count(request->size_bytes);
    const uint64_t number = gpu->n_total_reads + gpu->n_total_writes;
    *by_route[route][write] += pieces;
    *(write ? &gpu->n_total_writes : &gpu->n_total_reads) += pieces;
    *(write ? &gpu->writes_bytes : &gpu->read_bytes) += moved_bytes;
    if (!request_is_aligned(request) || in_share(number, setting("UNALIGNED_PERCENT", 0)))
        *(write ? &gpu->n_unaligned_writes : &gpu->n_unaligned_reads) += pieces;
    if (in_share(number, setting("REROUTED_PERCENT", 0)))
        *(write ? &gpu->n_dr_writes : &gpu->n_dr_reads) += pieces;
}

static void count_in_total(bool write, bool in_batch, size_t moved_bytes)
{
    CUfileStatsLevel1_t *total = &stats.detailed.basic;
    if (in_batch) {
        *(write ? &total->batch_write_bytes : &total->batch_read_bytes) += moved_bytes;
        return;
    }
    const uint64_t times = library_version() < 1160 ? 2 : 1;
    (write ? &total->write_ops : &total->read_ops)->ok += times;
    *(write ? &total->write_bytes : &total->read_bytes) += times * moved_bytes;
}

void stats_count_request(const struct request *request, CUcontext context, enum route route,
                         bool in_batch, size_t moved_bytes)
{
    pthread_mutex_lock(&lock);
    if (started && level >= 1)
        count_in_total(request->write, in_batch, moved_bytes);
    if (started && level >= 3 && context && !in_batch)
        count_on_gpu(&stats.per_gpu_stats[context->ordinal], request, route, moved_bytes);
    pthread_mutex_unlock(&lock);
}

void stats_count_batch(enum route route, bool by_threads)
{
    CUfileStatsLevel1_t *total = &stats.detailed.basic;
    CUfileOpCounter_t *const by_route[] = {
        [ROUTE_COMPAT] = &total->batch_aio_submit_ops,
        [ROUTE_NVFS] = &total->batch_nvfs_submit_ops,
        [ROUTE_P2PDMA] = &total->batch_p2p_submit_ops,
    };
    pthread_mutex_lock(&lock);
    if (started && level >= 1) {
        (!by_threads             ? by_route[route]
         : route == ROUTE_COMPAT ? &total->batch_posix_enqueued_ops
                                 : &total->batch_enqueued_ops)
            ->ok++;
        total->batch_mixed_io_submit_ops.ok += by_threads;
        total->batch_total_submit_ops.ok++;
    }
    pthread_mutex_unlock(&lock);
}

static CUfileError_t set_level(int wanted)
{
    if (wanted < 0 || wanted > 3)
        return STATUS(CU_FILE_INVALID_VALUE);
    pthread_mutex_lock(&lock);
    level = wanted;
    pthread_mutex_unlock(&lock);
    return STATUS(CU_FILE_SUCCESS);
}
SINCE(1150, cuFileSetStatsLevel, set_level);

static CUfileError_t start(void)
{
    if (!driver_is_open()) {
        breach("cuFileStatsStart before cuFileDriverOpen");
        return STATUS(CU_FILE_DRIVER_NOT_INITIALIZED);
    }
    pthread_mutex_lock(&lock);
    started = true;
    pthread_mutex_unlock(&lock);
    return STATUS(CU_FILE_SUCCESS);
}
SINCE(1150, cuFileStatsStart, start);

/* From 1.19 on, the counters of vector IO end level 1 and push all the rest along. */
static CUfileError_t get_level_3(CUfileStatsLevel3_t *out)
{
    const size_t head_bytes = offsetof(CUfileStatsLevel1_t, last_batch_write_bytes) + 8;
    const size_t vector_bytes = library_version() >= 1190 ? 112 : 0;
    const size_t rest_offset = offsetof(CUfileStatsLevel2_t, read_size_kb_hist);
    uint8_t *bytes = (uint8_t *)out;
    pthread_mutex_lock(&lock);
    const bool available = level == 3;
    memcpy(bytes, &stats, head_bytes);
    memset(bytes + head_bytes, 0, vector_bytes);
    memcpy(bytes + head_bytes + vector_bytes, (const uint8_t *)&stats + rest_offset,
           sizeof stats - rest_offset);
    pthread_mutex_unlock(&lock);
    return STATUS(available ? CU_FILE_SUCCESS : CU_FILE_INVALID_VALUE);
}
SINCE(1150, cuFileGetStatsL3, get_level_3);
