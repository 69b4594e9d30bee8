/* What the engines choose where the user has not. docs/engines.md has the rules. */
#include "engines/catalog.h"

#include "base/units.h"

#include <criterion/criterion.h>

static const struct engine_settings automatic = {
    .depth = AUTO, .group_bytes = AUTO, .host_engine = "auto"};

static struct engine_workload reads(uint64_t threads, uint64_t block_bytes, uint32_t drives)
{
    return (struct engine_workload){.threads = threads,
                                    .block_bytes = block_bytes,
                                    .least_block_bytes = block_bytes,
                                    .mean_block_bytes = block_bytes,
                                    .drives = drives,
                                    .host_ranks = 1,
                                    .ranks = 1,
                                    .read_percent = 100};
}

static struct engine_workload tmpfs_reads(uint64_t block_bytes)
{
    struct engine_workload workload = reads(16, block_bytes, 0);
    workload.in_memory = true;
    return workload;
}

static uint64_t in_flight(const char *engine, struct engine_workload workload)
{
    return engine_choose(engine_find(engine), &workload, &automatic).depth * workload.threads *
           workload.host_ranks;
}

Test(depth, is_a_budget_that_grows_with_the_drives_and_not_with_the_threads)
{
    static const char *const engines[] = {"io_uring", "libaio", "bounce"};
    for (size_t i = 0; i < 3; i++) {
        for (uint64_t threads = 2; threads <= 64; threads *= 2) {
            struct engine_workload workload = reads(threads, 4 * KIB, 1);
            cr_expect_eq(in_flight(engines[i], workload), 256);
            workload.drives = 8;
            cr_expect_eq(in_flight(engines[i], workload), 2048);
            workload.host_ranks = 4;
            cr_expect_eq(in_flight(engines[i], workload), 2048);
        }
    }
}

Test(depth, of_large_blocks_is_a_budget_of_bytes_with_one_request_for_each_worker_at_least)
{
    cr_expect_eq(in_flight("io_uring", reads(1, MIB, 1)), 8);
    cr_expect_eq(in_flight("io_uring", reads(4, MIB, 8)), 64);
    cr_expect_eq(in_flight("io_uring", reads(1, 64 * MIB, 1)), 2);
    cr_expect_eq(in_flight("io_uring", reads(16, MIB, 1)), 16);
}

Test(depth, of_a_mix_goes_by_the_mean_block_until_the_buffers_are_too_large)
{
    struct engine_workload workload = reads(1, 64 * KIB, 1);
    workload.block_bytes = MIB;
    cr_expect_eq(in_flight("io_uring", workload), 128);
    workload.block_bytes = 64 * MIB;
    cr_expect_eq(in_flight("io_uring", workload), 4);
}

Test(depth, counts_a_link_or_an_unknown_target_as_four_drives)
{
    struct engine_workload workload = reads(16, 4 * KIB, 0);
    cr_expect_eq(in_flight("io_uring", workload), 1024);
    workload.links = 2;
    cr_expect_eq(in_flight("io_uring", workload), 2048);
    workload.drives = 1; /* NVMe over fabrics */
    cr_expect_eq(in_flight("io_uring", workload), 2048);
}

Test(depth, keeps_within_what_an_engine_can_do)
{
    cr_expect_eq(in_flight("io_uring", reads(1, 4 * KIB, 24)), 1024);
    cr_expect_eq(in_flight("gds-batch", reads(1, 4 * KIB, 1)), 64);
    cr_expect_eq(in_flight("gds-stream", reads(1, 4 * KIB, 8)), 1);
    cr_expect_eq(in_flight("psync", reads(1, 4 * KIB, 8)), 1);
}

Test(depth, of_a_trace_stands)
{
    struct engine_workload workload = tmpfs_reads(4 * KIB);
    workload.traced_depth = 3;
    cr_expect_eq(in_flight("bounce", workload), 48);
}

static void expect_bounce(struct engine_workload workload, struct engine_settings asked,
                          enum kernel_use kernel, uint64_t depth, uint64_t group_bytes,
                          uint64_t slice_bytes)
{
    const struct engine_settings got = engine_choose(engine_find("bounce"), &workload, &asked);
    cr_expect(got.kernel == kernel && got.depth == depth && got.group_bytes == group_bytes &&
                  got.slice_bytes == slice_bytes,
              "for blocks of %ju: kernel %d, depth %ju, group %ju, slice %u",
              (uintmax_t)workload.block_bytes, got.kernel, (uintmax_t)got.depth,
              (uintmax_t)got.group_bytes, got.slice_bytes);
}

Test(bounce, on_tmpfs_keeps_four_groups_in_the_cache_and_slices_larger_blocks)
{
    expect_bounce(tmpfs_reads(4 * KIB), automatic, KERNEL_PERSISTENT, 256, 256 * KIB, 0);
    expect_bounce(tmpfs_reads(256 * KIB), automatic, KERNEL_PERSISTENT, 4, 256 * KIB, 0);
    expect_bounce(tmpfs_reads(16 * MIB), automatic, KERNEL_PERSISTENT, 2, 256 * KIB, 256 * KIB);
}

Test(bounce, overlaps_the_slices_of_one_request_unless_the_copy_engine_moves_it)
{
    struct engine_settings asked = automatic;
    asked.depth = 1;
    expect_bounce(tmpfs_reads(4 * KIB), asked, KERNEL_PERSISTENT, 1, 4 * KIB, 0);
    expect_bounce(tmpfs_reads(64 * KIB), asked, KERNEL_PERSISTENT, 1, 16 * KIB, 16 * KIB);
    asked.kernel = KERNEL_OFF;
    expect_bounce(tmpfs_reads(4 * MIB), asked, KERNEL_OFF, 1, 4 * MIB, 0);
}

Test(bounce, gives_a_drive_whole_blocks_and_copies_the_large_ones)
{
    expect_bounce(reads(16, 4 * KIB, 1), automatic, KERNEL_PERSISTENT, 16, 16 * KIB, 0);
    expect_bounce(reads(1, 32 * KIB, 1), automatic, KERNEL_OFF, 256, MIB, 0);
    struct engine_settings asked = automatic;
    asked.kernel = KERNEL_PERSISTENT;
    expect_bounce(reads(1, 4 * MIB, 1), asked, KERNEL_PERSISTENT, 2, 4 * MIB, 0);
}

Test(bounce, does_not_hold_a_gpu_that_others_use)
{
    struct engine_workload workload = tmpfs_reads(64 * KIB);
    workload.ranks = 2;
    expect_bounce(workload, automatic, KERNEL_ON, 64, MIB, 0);
    workload.gpu_in_use = true;
    expect_bounce(workload, automatic, KERNEL_OFF, 32, 512 * KIB, 0);
}

Test(host_engine, queues_on_a_drive_unless_one_request_is_in_flight)
{
    struct engine_workload workload = tmpfs_reads(4 * KIB);
    struct engine_settings asked = automatic;
    cr_expect_str_eq(engine_for_host(&workload, &asked, false)->name, "psync");
    workload = reads(1, 4 * KIB, 1);
    cr_expect(engine_has(engine_for_host(&workload, &asked, false), ENGINE_QUEUES));
    asked.depth = 1;
    cr_expect_str_eq(engine_for_host(&workload, &asked, false)->name, "psync");
}
