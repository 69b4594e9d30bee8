#include "options/device_syntax.h"
#include "placement/placement.h"
#include "recipes.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#define XL270D "tests/fixtures/topology/xl270d.xml"
#define DGX_A100 "tests/fixtures/topology/dgx-a100.xml"

static struct plan plan;
static struct placer *placer;
static struct error error;
static struct gpu_inventory inventory;

static void forget(void)
{
    plan_free(&plan);
    placer_close(placer);
    placer = NULL;
}

TestSuite(placement, .fini = forget);

/* `jobs` is "KEY=VALUE KEY=VALUE; KEY=VALUE". With no export, it is a real run on `inventory`. */
static struct point *try_to_place(const char *xml, const char *jobs)
{
    forget();
    struct recipe recipe = {0};
    add_settings(&recipe, &recipe.global, "dir=/data");
    add_jobs(&recipe, jobs);
    cr_assert(plan_build(&plan, &recipe, &error), "%s", error.text);
    recipe_free(&recipe);
    struct point *point = &plan.points[0];
    for (size_t i = 0; i < point->job_count; i++)
        point->jobs[i].uses_gpu = strcmp(point->jobs[i].options.engine, "psync") != 0;
    placer = placer_open(xml, &inventory, xml != NULL, &error);
    cr_assert_not_null(placer, "%s", error.text);
    return placer_place(placer, &plan.arena, point, &error) ? point : NULL;
}

static struct point *place(const char *xml, const char *jobs)
{
    struct point *point = try_to_place(xml, jobs);
    cr_assert_not_null(point, "%s", error.text);
    return point;
}

enum field { GPU, CPU, NODE };

/* One number for each worker, with ';' between jobs. */
static const char *each(const struct point *point, enum field field)
{
    const char *text = "";
    for (const struct job *job = point->jobs; job < point->jobs + point->job_count; job++) {
        for (size_t i = 0; i < job->options.threads; i++) {
            const struct worker_plan *worker = &job->workers[i];
            const int32_t values[] = {worker->gpu ? (int32_t)worker->gpu->index : -1, worker->cpu,
                                      worker->node};
            text = arena_printf(&plan.arena, "%s%s%d", text,
                                i       ? " "
                                : *text ? "; "
                                        : "",
                                values[field]);
        }
    }
    return text;
}

static void assert_mentions(const char *text, const char *part)
{
    cr_assert_not_null(strstr(text, part), "'%s' is not in '%s'", part, text);
}

/* The XL270d is this machine, and CUDA offers the GPUs of the mask. */
static void live_on_xl270d(uint32_t visible_mask)
{
    static const uint8_t buses[] = {0x05, 0x08, 0x0d, 0x13, 0x83, 0x89, 0x8e, 0x91};
    setenv("HWLOC_XMLFILE", XL270D, 1);
    inventory.count = COUNT_OF(buses);
    for (uint32_t i = 0; i < inventory.count; i++) {
        inventory.gpus[i] =
            (struct gpu_info){.index = i, .pci.bus = buses[i], .visible = visible_mask >> i & 1};
        snprintf(inventory.gpus[i].uuid, sizeof inventory.gpus[i].uuid, "GPU-abc%u0000-1", i);
    }
}

Test(placement, auto_takes_the_gpu_on_the_nics_switch_not_the_first_of_its_node)
{
    const struct point *point = place(XL270D, "near=mlx5_0 threads=2");
    cr_assert_str_eq(each(point, GPU), "2 2");
    cr_assert_eq(point->jobs[0].workers[0].gpu->pci.bus, 0x0d);
    cr_assert_str_eq(point->jobs[0].options.gpu, "2");
    cr_assert_eq(point->jobs[0].options.numa, 0);
    cr_assert_eq(point->warning_count, 0);
}

Test(placement, a_far_gpu_is_warned_of_and_a_near_one_named)
{
    const struct point *point = place(XL270D, "near=mlx5_0 gpu=7");
    cr_assert_eq(point->warning_count, 1);
    cr_assert_eq(point->warnings[0].warning, WARNING_FAR_PLACEMENT);
    assert_mentions(point->warnings[0].message, "GPU 7 (SYS)");
    assert_mentions(point->warnings[0].message, "--gpu 2");
    cr_assert_str_eq(each(point, NODE), "1");
    cr_assert_eq(place(XL270D, "near=mlx5_0 gpu=0")->warning_count, 1);
    cr_assert_eq(place(XL270D, "near=mlx5_0 gpu=3")->warning_count, 0);
    cr_assert_eq(place(XL270D, "gpu=7")->warning_count, 0);
}

Test(placement, ties_go_to_the_gpu_that_idles)
{
    cr_assert_str_eq(each(place(XL270D, "near=ib0; near=ib0; near=ib0"), GPU), "2; 3; 2");
    cr_assert_str_eq(each(place(XL270D, "near=ib0; gpu=2"), GPU), "3; 2");
    cr_assert_str_eq(each(place(DGX_A100, "near=mlx5_6; near=nvme0; near=nvme2"), GPU), "4; 0; 5");
}

Test(placement, ties_go_to_the_uplink_that_idles)
{
    cr_assert_str_eq(each(place(XL270D, ";;;"), GPU), "0; 4; 2; 6");
}

Test(placement, a_job_that_could_go_anywhere_leaves_the_others_their_gpus)
{
    cr_assert_str_eq(each(place(DGX_A100, "; near=ib0; near=ib0"), GPU), "2; 0; 1");
}

Test(placement, all_gives_each_gpu_a_thread_of_its_nearest_target)
{
    const struct point *point = place(
        DGX_A100, "gpu=all near=nvme3; gpu=all near=nvme0; gpu=all near=nvme2; gpu=all near=nvme1");
    cr_assert_str_eq(each(point, GPU), "6 7; 0 1; 4 5; 2 3");
    cr_assert_str_eq(each(point, NODE), "5 5; 3 3; 7 7; 1 1");
    cr_assert_eq(point->warning_count, 0);
}

Test(placement, a_set_is_dealt_evenly)
{
    cr_assert_str_eq(each(place(XL270D, "gpu=1+91:00.0 threads=5"), GPU), "1 7 1 7 1");
    cr_assert_str_eq(each(place(XL270D, "gpu=0+1; gpu=0+1; gpu=0+1"), GPU), "0; 1; 0");
}

Test(placement, too_few_threads_for_a_set_do_not_pass_in_silence)
{
    cr_assert_null(try_to_place(XL270D, "gpu=0+1+2 threads=2"));
    cr_assert_eq(error.status, STATUS_USAGE);
    assert_mentions(error.text, "--threads");
    const struct point *point = place(XL270D, "gpu=all threads=2 near=ib0");
    cr_assert_str_eq(each(point, GPU), "2 3");
    assert_mentions(point->jobs[0].notes.items[0], "2 of 8");
}

Test(placement, near_cores_come_before_near_hyperthreads_and_those_before_far_cores)
{
    const struct worker_plan *workers = place(XL270D, "gpu=7 threads=57")->jobs[0].workers;
    uint64_t used = 0;
    for (int32_t i = 0; i < 56; i++) {
        cr_assert_eq(workers[i].cpu / 14, ((int32_t[]){1, 3, 0, 2})[i / 14], "worker %d", i);
        cr_assert_eq(workers[i].node, i < 28);
        used |= UINT64_C(1) << workers[i].cpu;
    }
    cr_assert_eq(__builtin_popcountll(used), 56);
    cr_assert_eq(workers[56].node, 1);
    assert_mentions(workers[56].reason, "shared");
}

Test(placement, a_job_that_spills_over_does_not_take_anothers_near_cores)
{
    const struct point *point = place(XL270D, "gpu=7 threads=42; gpu=0 threads=14");
    uint64_t cores = 0;
    for (size_t i = 0; i < 14; i++)
        cores |= UINT64_C(1) << point->jobs[1].workers[i].cpu;
    cr_assert_eq(cores, (1 << 14) - 1);
}

Test(placement, spilling_stays_in_the_package)
{
    cr_assert_geq(place(DGX_A100, "gpu=4 threads=33")->jobs[0].workers[32].node, 4);
}

Test(placement, cpus_and_numa_override)
{
    const struct point *point = place(XL270D, "gpu=0 threads=2; gpu=7 cpus=1-2,15 threads=3");
    cr_assert_str_eq(each(point, CPU), "3 4; 15 1 2");
    cr_assert_str_eq(each(point, NODE), "0 0; 1 0 0");
    point = place(XL270D, "gpu=0 numa=1 threads=30");
    for (size_t i = 0; i < 30; i++)
        cr_assert_eq(point->jobs[0].workers[i].cpu / 14 % 2, 1);
    cr_assert_str_eq(each(place(XL270D, "numa=1 cpus=3"), NODE), "1");
}

Test(placement, a_host_job_sits_near_its_device_or_the_gpu_that_it_names)
{
    const struct point *point =
        place(DGX_A100, "engine=psync near=nvme2; engine=psync gpu=2; engine=psync gpu=99");
    cr_assert_str_eq(each(point, GPU), "-1; -1; -1");
    cr_assert_str_eq(each(point, NODE), "7; 1; 0");
}

Test(placement, a_dry_run_assumes_what_is_not_there)
{
    const struct point *point = place(XL270D, "gpu=12 cpus=900 numa=9");
    cr_assert_str_eq(each(point, GPU), "12");
    cr_assert_str_eq(each(point, CPU), "900");
    cr_assert_str_eq(each(point, NODE), "9");
    assert_mentions(point->jobs[0].workers[0].reason, "assumed");
}

Test(placement, hidden_gpus_keep_their_numbers_and_get_no_work)
{
    live_on_xl270d(1 << 3 | 1 << 7);
    cr_assert_str_eq(each(place(NULL, "near=ib0"), GPU), "3");
    cr_assert_str_eq(each(place(NULL, "gpu=all"), GPU), "3 7");
    cr_assert_str_eq(each(place(NULL, "gpu=gpu-ABC7"), GPU), "7");
    cr_assert_null(try_to_place(NULL, "gpu=2"));
    cr_assert_eq(error.status, STATUS_UNAVAILABLE);
    assert_mentions(error.text, "CUDA_VISIBLE_DEVICES");
    cr_assert_null(try_to_place(NULL, "gpu=8"));
    assert_mentions(error.text, "can be 3, 7");
    cr_assert_null(try_to_place(NULL, "gpu=GPU-abc"));
    cr_assert_eq(error.status, STATUS_USAGE);
}

Test(placement, the_warning_says_when_the_near_gpus_are_hidden)
{
    live_on_xl270d(1 << 7);
    const struct point *point = place(NULL, "near=ib0");
    cr_assert_eq(point->warning_count, 1);
    assert_mentions(point->warnings[0].message, "hidden");
}

Test(placement, a_container_numbers_its_one_gpu_0)
{
    live_on_xl270d(1);
    inventory.gpus[0].pci.bus = 0x8e;
    inventory.count = 1;
    const struct point *point = place(NULL, "gpu=0 near=ib0");
    cr_assert_eq(point->jobs[0].workers[0].gpu->pci.bus, 0x8e);
    assert_mentions(point->warnings[0].message, "0000:0d:00.0");
}

static void assert_link(const struct point *point, double gigabytes_per_second, const char *name)
{
    cr_assert_float_eq(point->link_bytes_per_second / 1e9, gigabytes_per_second, 0.01);
    cr_assert_str_eq(point->link_name, name);
}

Test(placement, a_link_that_jobs_share_counts_once)
{
    assert_link(place(XL270D, "near=ib0; near=ib0"), 15.75, "the PCIe link of mlx5_0");
    assert_link(place(DGX_A100, "near=nvme0; near=nvme1"), 15.75,
                "the PCIe links of nvme1n1 and 1 more");
    assert_link(place(XL270D, "gpu=0+1"), 15.75, "the uplink of switch 0000:03:00.0");
    assert_link(place(DGX_A100, "near=ib0+ib2+ib6 gpu=0"), 31.51, "the PCIe link of GPU 0");
    cr_assert_eq(place(XL270D, "engine=psync")->link_bytes_per_second, 0);
}

Test(placement, only_bytes_that_bounce_cross_the_uplink)
{
    assert_link(place(DGX_A100, "engine=gds near=ib0+nvme0 gpu=0+1"), 39.38,
                "the PCIe links of nvme0n1 and 1 more");
    assert_link(place(DGX_A100, "engine=bounce near=ib0+nvme0 gpu=0+1"), 31.51,
                "the uplink of switch 0000:01:00.0");
}

Test(placement, options_get_one_spelling_or_an_error)
{
    static const struct {
        bool (*check)(struct arena *arena, const char **text, struct error *error);
        const char *typed, *spelled;
    } cases[] = {
        {placement_check_gpu, " ALL ", "all"},
        {placement_check_gpu, "00 + 00000000:0D:00.0", "0+0000:0d:00.0"},
        {placement_check_gpu, "0d:00", "0000:0d:00.0"},
        {placement_check_gpu, "gpu-AB12", "GPU-ab12"},
        {placement_check_gpu, "0+00", NULL},
        {placement_check_gpu, "0+", NULL},
        {placement_check_gpu, "all+1", NULL},
        {placement_check_gpu, "-1", NULL},
        {placement_check_cpus, "0-3, 8+9", "0-3,8,9"},
        {placement_check_cpus, "3-1", NULL},
        {placement_check_cpus, "0-", NULL},
        {placement_check_cpus, "1,", NULL},
        {placement_check_cpus, "99999", NULL},
        {placement_check_near, "nvme0 + ib0", "nvme0+ib0"},
        {placement_check_near, "nvme0,nvme1", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *text = cases[i].typed;
        cr_assert_eq(cases[i].check(&plan.arena, &text, &error), cases[i].spelled != NULL, "%s",
                     text);
        cr_assert_str_eq(text, cases[i].spelled ? cases[i].spelled : cases[i].typed);
    }
}
