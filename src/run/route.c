#include "run/route.h"

#include "base/file.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* From this version cuFile can go peer to peer without nvidia-fs. */
enum { FIRST_P2PDMA_VERSION = 1130 };
/* nvidia-fs counts whole MiB, so less than this tells nothing. */
#define NVFS_LEAST_BYTES (8 * MIB)
/* Not 1, since the counters may be read between an entry's two counts. */
static const double LEAST_TOLD_SHARE = 0.98;

static uint64_t field_after(const char *text, const char *label)
{
    const char *at = strstr(text, label);
    return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

struct route_reading route_read(const struct board *board)
{
    struct route_reading reading = {0};
    for (int i = 0; i < PATH_COUNTS; i++)
        reading.paths[i] = counter_get(&board->paths[i]);
    if (!board->uses_cufile || board->paths_known)
        return reading;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/proc/driver/nvidia-fs/stats", sysroot());
    struct error unused;
    char *stats = file_read(path, MIB, NULL, &unused);
    if (!stats)
        return reading;
    reading.nvfs = strstr(stats, "readMiB=") ? NVFS_COUNTING : NVFS_NOT_COUNTING;
    reading.nvfs_mib = field_after(stats, "readMiB=") + field_after(stats, "writeMiB=");
    free(stats);
    return reading;
}

static json_t *make_path(const char *route, json_t *reason, json_t *shares)
{
    return json_pack("{s:s, s:o, s:o}", "route", route, "reason", reason, "shares",
                     shares ? shares : json_null());
}

static json_t *make_shares(double nvfs, double p2pdma, double compat, json_t *unaligned,
                           json_t *rerouted)
{
    return json_pack("{s:f, s:f, s:f, s:o, s:o}", "nvfs", nvfs, "p2pdma", p2pdma, "compat", compat,
                     "unaligned", unaligned, "rerouted", rerouted);
}

static json_t *judge_by_library(const struct route_reading *before,
                                const struct route_reading *after, bool batched)
{
    double counts[PATH_COUNTS];
    for (int i = 0; i < PATH_COUNTS; i++)
        counts[i] = (double)(after->paths[i] - before->paths[i]);
    const double nvfs = counts[PATH_NVFS], compat = counts[PATH_COMPAT];
    const double peer = nvfs + counts[PATH_P2PDMA], total = peer + compat;
    if (total < counts[PATH_BATCHED] * LEAST_TOLD_SHARE && (peer == 0 || compat == 0))
        return make_path("unknown",
                         json_sprintf("cuFile counted the path of only %.0f of %.0f batch entries",
                                      total, counts[PATH_BATCHED]),
                         NULL);
    if (total == 0)
        return make_path(
            "unknown",
            json_string("cuFile's counters did not move; they count only requests to GPU memory"),
            NULL);
    /* The library does not count these two for batches. */
    json_t *unaligned = batched ? json_null() : json_real(counts[PATH_UNALIGNED] / total);
    json_t *rerouted = batched ? json_null() : json_real(counts[PATH_REROUTED] / total);
    return make_path(compat == 0 ? "p2p"
                     : peer == 0 ? "compat"
                                 : "mixed",
                     json_sprintf("cuFile counted %.0f %s through nvidia-fs, %.0f by P2PDMA and "
                                  "%.0f in compatibility mode",
                                  nvfs, batched ? "batch entries" : "transfers",
                                  counts[PATH_P2PDMA], compat),
                     make_shares(nvfs / total, counts[PATH_P2PDMA] / total, compat / total,
                                 unaligned, rerouted));
}

static json_t *unknown(const struct board *board, const char *why)
{
    return make_path("unknown",
                     json_sprintf("%s, and %s",
                                  board->paths_problem.text[0] ? board->paths_problem.text
                                                               : "cuFile did not start",
                                  why),
                     NULL);
}

static json_t *judge_by_module(const struct board *board, int cufile_version,
                               const struct route_reading *before,
                               const struct route_reading *after, uint64_t cufile_bytes)
{
    const bool only_nvfs = cufile_version < FIRST_P2PDMA_VERSION;
    if (after->nvfs == NVFS_ABSENT && only_nvfs && cufile_bytes)
        return make_path("compat",
                         json_string("nvidia-fs is not loaded, and libcufile before 1.13 has no "
                                     "other peer-to-peer path"),
                         make_shares(0, 0, 1, json_null(), json_null()));
    if (after->nvfs == NVFS_ABSENT)
        return unknown(board, "nvidia-fs is not loaded; P2PDMA would leave no trace");
    if (before->nvfs != NVFS_COUNTING || after->nvfs != NVFS_COUNTING)
        return unknown(board, "nvidia-fs is not counting: write 1 to "
                              "/sys/module/nvidia_fs/parameters/rw_stats_enabled");
    const double moved_mib = (double)after->nvfs_mib - (double)before->nvfs_mib,
                 own_mib = (double)cufile_bytes / (double)MIB;
    if (cufile_bytes < NVFS_LEAST_BYTES)
        return unknown(board, "too little was moved for nvidia-fs's counters to tell");
    if (moved_mib < 0 || moved_mib > own_mib * 1.25 + 2)
        return unknown(
            board, "another program is using nvidia-fs, whose counters are the whole machine's");
    const bool all = moved_mib >= own_mib * 0.99 - 2;
    if (!all && !only_nvfs)
        return unknown(board,
                       "nvidia-fs did not move all the bytes; the rest may have gone by P2PDMA");
    const double share = all ? 1 : moved_mib / own_mib;
    return make_path(all          ? "p2p"
                     : share == 0 ? "compat"
                                  : "mixed",
                     json_sprintf("nvidia-fs moved %.0f MiB on this machine while gpuio moved %.0f",
                                  moved_mib, own_mib),
                     make_shares(share, 0, 1 - share, json_null(), json_null()));
}

json_t *route_judge(const struct point *point, const struct board *board, int cufile_version,
                    const struct route_reading *before, const struct route_reading *after,
                    uint64_t cufile_bytes)
{
    static const char *const names[] = {[ROUTE_NONE] = "none",
                                        [ROUTE_HOST] = "host",
                                        [ROUTE_MAPPED] = "mapped",
                                        [ROUTE_BOUNCE] = "bounce"};
    enum engine_route route = ROUTE_NONE;
    bool batched = false, differ = false;
    for (size_t i = 0; i < point->job_count; i++) {
        const struct engine_type *engine = job_engine(&point->jobs[i]);
        differ |= engine->route != job_engine(point->jobs)->route;
        route = engine->route > route ? engine->route : route;
        batched |= engine->batched;
    }
    json_t *path = route != ROUTE_CUFILE ? make_path(names[route], json_null(), NULL)
                   : board->paths_known
                       ? judge_by_library(before, after, batched)
                       : judge_by_module(board, cufile_version, before, after, cufile_bytes);
    if (differ) { /* so that one job's p2p does not speak for another's host copy */
        json_object_set_new(path, "reason",
                            json_sprintf("the jobs use engines with different routes%s%s",
                                         route == ROUTE_CUFILE ? "; " : "",
                                         json_text_at(path, "reason")));
        json_object_set_new(path, "route", json_string("mixed"));
    }
    return path;
}
