#include "placement/placement.h"
#include "recipes.h"

#include <criterion/criterion.h>
#include <stdlib.h>

static struct gpu_inventory inventory;

static struct placer *open_dgx(void)
{
    struct error error;
    struct placer *placer =
        placer_open("tests/fixtures/topology/dgx-a100.xml", &inventory, true, &error);
    cr_assert_not_null(placer, "%s", error.text);
    return placer;
}

/* Each of the ranks of a DGX places by itself. Returns how many GPUs they use. */
static int place_ranks(size_t ranks, const char *settings, uint64_t threads)
{
    bool cpus[1024] = {false};
    unsigned gpus = 0;
    for (size_t rank = 0; rank < ranks; rank++) {
        struct error error;
        struct recipe recipe = {0};
        struct plan plan;
        add_jobs(&recipe, settings);
        cr_assert(plan_build(&plan, &recipe, &error), "%s", error.text);
        struct job *job = plan.points->jobs;
        job->uses_gpu = true;
        struct placer *placer = open_dgx();
        json_t *resources = json_array();
        for (size_t i = 0; i < ranks; i++)
            json_array_append_new(resources, placer_resources(placer));
        placer_share(placer, resources, rank);
        cr_assert(placer_place(placer, &plan.arena, plan.points, &error), "%s", error.text);
        cr_assert_eq(job->options.threads, threads);
        for (const struct worker_plan *at = job->workers; at < job->workers + threads; at++) {
            cr_assert_not(cpus[at->cpu], "CPU %d is taken twice", at->cpu);
            cr_assert_not_null(strstr(at->reason, "a free core near the GPU"), "%s", at->reason);
            cpus[at->cpu] = true;
            gpus |= 1U << at->gpu->index;
        }
        placer_close(placer);
        plan_free(&plan);
        recipe_free(&recipe);
    }
    return __builtin_popcount(gpus);
}

Test(placement_mates, a_rank_for_each_gpu_gets_one_and_cores_near_it)
{
    cr_assert_eq(place_ranks(8, "dir=/data engine=gds threads=3", 3), 8);
}

Test(placement_mates, ranks_share_a_set_of_gpus_with_equal_threads)
{
    cr_assert_eq(place_ranks(2, "dir=/data engine=gds gpu=all", 4), 8);
    cr_assert_eq(place_ranks(2, "dir=/data engine=gds gpu=0+1+2", 2), 3);
}
