/* The counters as each version logs them on closing: see tests/fixtures/cufile. */
#include "cufile_inside.h"

#include <inttypes.h>
#include <stdio.h>

static void put_call(FILE *out, const char *name, CUfileOpCounter_t count)
{
    fprintf(out, "%s: ok = %" PRIu64 " err = 0\n", name, count.ok);
}

static void put_totals(FILE *out, const CUfileStatsLevel1_t *total)
{
    fputs("GLOBAL STATS:\n", out);
    put_call(out, "Read", total->read_ops);
    put_call(out, "Write", total->write_ops);
    put_call(out, "BatchSubmit", total->batch_total_submit_ops);
    put_call(out, "BatchEnqueued", total->batch_enqueued_ops);
    put_call(out, "PosixBatchEnqueued", total->batch_posix_enqueued_ops);
    if (library_version() >= 1140) {
        put_call(out, "NvfsBatchNumEntriesSubmitted", total->batch_nvfs_submit_ops);
        put_call(out, "P2pBatchNumEntriesSubmitted", total->batch_p2p_submit_ops);
        put_call(out, "AioBatchNumEntriesSubmitted", total->batch_aio_submit_ops);
        put_call(out, "MixedIoBatchNumEntriesSubmitted", total->batch_mixed_io_submit_ops);
        put_call(out, "TotalBatchNumEntriesSubmitted", total->batch_total_submit_ops);
    }
    fputs("Avg Batch Completion Latency (us): 0\n", out);
}

struct direction {
    const char *name;
    uint64_t all, p2pdma, nvfs, posix, unaligned, rerouted;
};

static void put_direction(FILE *out, struct direction counts)
{
    fprintf(out, " %s: bw=0 util(%%)=0 n=%" PRIu64, counts.name, counts.all);
    if (library_version() >= 1150)
        fprintf(out, " pcie p2pdma=%" PRIu64 " nvfs=%" PRIu64, counts.p2pdma, counts.nvfs);
    else if (library_version() >= 1140)
        fprintf(out, " p2p=%" PRIu64, counts.p2pdma);
    fprintf(out, " posix=%" PRIu64 " unalign=%" PRIu64 " dr=%" PRIu64 " err=0", counts.posix,
            counts.unaligned, counts.rerouted);
}

void report_log(const CUfileStatsLevel3_t *stats)
{
    char text[8192] = "";
    FILE *out = fmemopen(text, sizeof text, "w");
    put_totals(out, &stats->detailed.basic);
    fputs("PER_GPU STATS:\n", out);
    for (uint32_t i = 0; i < stats->num_gpus; i++) {
        const CUfilePerGpuStats_t *gpu = &stats->per_gpu_stats[i];
        fprintf(out, "GPU %u(UUID: %02x)", i, i);
        put_direction(out, (struct direction){"Read", gpu->n_total_reads, gpu->n_p2p_reads,
                                              gpu->n_nvfs_reads, gpu->n_posix_reads,
                                              gpu->n_unaligned_reads, gpu->n_dr_reads});
        put_direction(out, (struct direction){"Write", gpu->n_total_writes, gpu->n_p2p_writes,
                                              gpu->n_nvfs_writes, gpu->n_posix_writes,
                                              gpu->n_unaligned_writes, gpu->n_dr_writes});
        fputs(" BufRegister: n=0 err=0 free=0\n", out);
    }
    fputs("PER_GPU POOL BUFFER STATS:\n", out);
    fclose(out);
    log_line("INFO", "cufio_core:118 cuFile STATS VERSION : %d\n%s",
             library_version() >= 1150   ? 10
             : library_version() >= 1140 ? 9
                                         : 8,
             text);
}
