/*
 * Ranks that share a host. Each places the jobs of all of them, on the CPUs and GPUs that each may
 * use, and keeps its own. They all come to the same answer, so they need not talk about any point.
 */
#include "placement/placement_mates.h"
#include "placement/placement_state.h"

#include <string.h>

json_t *placer_resources(const struct placer *placer)
{
    const struct topology *topology = placer->topology;
    struct arena arena = {0};
    json_t *gpus = json_array();
    for (const struct gpu *gpu = topology->gpus;
         topology->gpu_count && gpu < topology->gpus + topology->gpu_count; gpu++)
        if (gpu->info.visible)
            json_array_append_new(gpus, json_pack("{s:i, s:s}", "index", (int)gpu->info.index,
                                                  "pci", pci_format(gpu->info.pci).text));
    json_t *resources = json_pack("{s:s, s:o}", "cpus",
                                  topology_cpu_list(topology, NOT_KNOWN, &arena), "gpus", gpus);
    arena_free(&arena);
    return resources;
}

void placer_share(struct placer *placer, json_t *resources, size_t own)
{
    json_decref(placer->mates);
    placer->mates = resources;
    placer->own_mate = own;
}

static const json_t *gpus_of(const struct placer *placer, size_t mate)
{
    return json_at(json_array_get(placer->mates, mate), "gpus");
}

bool mates_see_alike(const struct placer *placer, size_t mate, size_t other)
{
    return mate == other || json_equal(gpus_of(placer, mate), gpus_of(placer, other));
}

const char *mate_cpus(const struct placer *placer, size_t mate)
{
    return json_text_at(json_array_get(placer->mates, mate), "cpus");
}

/* A GPU that the driver keeps from this process is still on the PCIe tree, with its locality. */
struct gpu_set mate_gpus(struct placing *placing, size_t mate, const char *text)
{
    struct arena *scratch = &placing->scratch;
    const struct topology *topology = placing->placer->topology;
    const json_t *gpus = gpus_of(placing->placer, mate), *gpu = NULL;
    const bool any = strcmp(text, "auto") == 0 || strcmp(text, "all") == 0;
    const char *named = arena_printf(scratch, "+%s+", text);
    struct gpu_set set = {arena_alloc(scratch, json_array_size(gpus), sizeof(struct gpu *)), 0};
    size_t i = 0;
    json_array_foreach(gpus, i, gpu) {
        const char *pci = json_text_at(gpu, "pci");
        if (!any && !strstr(named, pci) &&
            !strstr(named, arena_printf(scratch, "+%.0f+", json_number_at(gpu, "index"))))
            continue;
        size_t at = 0;
        while (at < topology->gpu_count &&
               strcmp(pci_format(topology->gpus[at].info.pci).text, pci) != 0)
            at++;
        if (at < topology->gpu_count)
            set.gpus[set.count++] = &topology->gpus[at];
    }
    return set;
}
