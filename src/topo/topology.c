#include "topo/topology.h"

#include "base/file.h"
#include "topo/pci_tree.h"
#include "topo/sysfs.h"

#include <errno.h>
#include <numa.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool explain_refusal(const char *path, const char *text, struct error *error)
{
    const char *root = strstr(text, "<topology");
    const char *key = root ? strstr(root, "version=") : NULL;
    const long version = key ? strtol(key + strlen("version=") + 1, NULL, 10) : 0;
    if (version > HWLOC_API_VERSION >> 16)
        return fail(error, STATUS_USAGE,
                    "%s is hwloc XML version %ld, which hwloc %s cannot read; on that machine, "
                    "export it with `lstopo --export-xml-flags v2 machine.xml`",
                    path, version, HWLOC_VERSION);
    return fail(error, STATUS_USAGE, "%s %s; export one with `lstopo machine.xml`", path,
                root ? "is an hwloc topology that is damaged or cut short"
                     : "is not an hwloc topology in XML");
}

static bool read_export(hwloc_topology_t hwloc, const char *path, struct error *error)
{
    char *text = file_read(path, 256 * MIB, NULL, error);
    if (!text)
        return false;
    /* hwloc's own parser takes no byte order mark, comment or carriage return before the root. */
    char *out = text;
    const char *root = strstr(text, "<topology");
    for (const char *in = root ? root : ""; *in; in++)
        if (*in != '\r')
            *out++ = *in;
    *out = '\0';
    const bool ok =
        (root && hwloc_topology_set_xmlbuffer(hwloc, text, (int)(out - text) + 1) == 0 &&
         hwloc_topology_load(hwloc) == 0) ||
        explain_refusal(path, text, error);
    free(text);
    return ok;
}

static bool discover(hwloc_topology_t hwloc, const char *xml, struct error *error)
{
    /* The first would run on every CPU in turn; the others would start GPU drivers in this process.
     */
    static const char *const unwanted[] = {"x86",  "cuda",      "nvml", "opencl",
                                           "rsmi", "levelzero", "gl"};
    for (size_t i = 0; i < COUNT_OF(unwanted); i++)
        hwloc_topology_set_components(hwloc, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, unwanted[i]);
    hwloc_topology_set_flags(hwloc, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    hwloc_topology_set_cache_types_filter(hwloc, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_io_types_filter(hwloc, HWLOC_TYPE_FILTER_KEEP_ALL);
    hwloc_topology_set_type_filter(hwloc, HWLOC_OBJ_OS_DEVICE, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    if (xml)
        return read_export(hwloc, xml, error);
    if (hwloc_topology_load(hwloc) != 0)
        return fail(error, STATUS_UNAVAILABLE, "hwloc cannot read this machine's topology: %s",
                    strerror(errno));
    return true;
}

/* GPU, CXL and high-bandwidth memory are nodes too: a CPU's own is the first of the smallest. */
static hwloc_obj_t smallest_around(hwloc_topology_t hwloc, hwloc_obj_type_t type, unsigned cpu)
{
    hwloc_obj_t best = NULL;
    for (hwloc_obj_t next = NULL; (next = hwloc_get_next_obj_by_type(hwloc, type, next));)
        if (hwloc_bitmap_isset(next->cpuset, cpu) &&
            (!best || hwloc_bitmap_weight(next->cpuset) < hwloc_bitmap_weight(best->cpuset)))
            best = next;
    return best;
}

/* By sets of CPUs and not by objects, since some exports have had their cores and threads cut. */
static struct cpu read_cpu(const struct topology *topology, hwloc_topology_t hwloc, unsigned number)
{
    hwloc_obj_t node = smallest_around(hwloc, HWLOC_OBJ_NUMANODE, number);
    hwloc_obj_t package = smallest_around(hwloc, HWLOC_OBJ_PACKAGE, number);
    hwloc_obj_t core = smallest_around(hwloc, HWLOC_OBJ_CORE, number);
    struct cpu cpu = {.number = (int32_t)number,
                      .core = (uint32_t)topology->cpu_count,
                      .locality = {node ? (int32_t)node->os_index : NOT_KNOWN,
                                   package ? (int32_t)package->logical_index : NOT_KNOWN},
                      .allowed =
                          hwloc_bitmap_isset(hwloc_topology_get_allowed_cpuset(hwloc), number)};
    for (size_t i = 0; core && i < topology->cpu_count; i++)
        if (hwloc_bitmap_isset(core->cpuset, (unsigned)topology->cpus[i].number))
            cpu.core = topology->cpus[i].core;
    return cpu;
}

/* What all the CPUs of an object have in common. */
static struct locality common_locality(const struct topology *topology, hwloc_obj_t object)
{
    struct locality common = {NOT_KNOWN, NOT_KNOWN};
    bool first = true;
    for (size_t i = 0; i < topology->cpu_count; i++) {
        const struct cpu *cpu = &topology->cpus[i];
        if (!hwloc_bitmap_isset(object->cpuset, (unsigned)cpu->number))
            continue;
        common.node = first || common.node == cpu->locality.node ? cpu->locality.node : NOT_KNOWN;
        common.package =
            first || common.package == cpu->locality.package ? cpu->locality.package : NOT_KNOWN;
        first = false;
    }
    if (first) /* an export made inside a cpuset has nodes with no CPU left */
        common.node = hwloc_bitmap_first(object->nodeset);
    return common;
}

static void add_cpus_and_nodes(struct topology *topology, hwloc_topology_t hwloc)
{
    hwloc_const_cpuset_t all = hwloc_topology_get_topology_cpuset(hwloc);
    for (int number = hwloc_bitmap_first(all); number >= 0 && number < CPU_LIMIT;
         number = hwloc_bitmap_next(all, number)) {
        const struct cpu cpu = read_cpu(topology, hwloc, (unsigned)number);
        *ARENA_PUSH(&topology->arena, topology->cpus, topology->cpu_count) = cpu;
    }
    for (hwloc_obj_t node = NULL;
         (node = hwloc_get_next_obj_by_type(hwloc, HWLOC_OBJ_NUMANODE, node));)
        *ARENA_PUSH(&topology->arena, topology->nodes, topology->node_count) = (struct numa_node){
            (int32_t)node->os_index, node->attr->numanode.local_memory,
            hwloc_bitmap_isset(hwloc_topology_get_allowed_nodeset(hwloc), node->os_index)};
}

/* Asks the kernel, since hwloc knows no affinity and, under HWLOC_XMLFILE, no cpuset. */
static void keep_to_this_process(struct topology *topology)
{
    struct bitmask *cpus = numa_allocate_cpumask();
    if (numa_sched_getaffinity(0, cpus) >= 0)
        for (size_t i = 0; i < topology->cpu_count; i++)
            topology->cpus[i].allowed =
                numa_bitmask_isbitset(cpus, (unsigned)topology->cpus[i].number);
    numa_bitmask_free(cpus);
    for (size_t i = 0; i < topology->node_count && numa_bitmask_weight(numa_all_nodes_ptr); i++)
        topology->nodes[i].allowed =
            numa_bitmask_isbitset(numa_all_nodes_ptr, (unsigned)topology->nodes[i].number);
}

static int compare_unnumbered(const void *left, const void *right)
{
    const struct gpu *a = left, *b = right;
    return a->info.visible != b->info.visible ? b->info.visible - a->info.visible
                                              : pci_compare(a->info.pci, b->info.pci);
}

/* On entry `visible` marks NVIDIA's GPUs, which come first so that their numbers are nvidia-smi's.
 */
static void number_by_address(struct topology *topology, bool usable)
{
    if (topology->gpu_count == 0)
        return;
    qsort(topology->gpus, topology->gpu_count, sizeof *topology->gpus, compare_unnumbered);
    const bool has_nvidia = topology->gpus[0].info.visible;
    for (uint32_t i = 0; i < topology->gpu_count; i++) {
        struct gpu *gpu = &topology->gpus[i];
        gpu->info.index = i;
        gpu->info.visible = usable && gpu->info.visible == has_nvidia;
        gpu->info.whole = gpu->numbered = true;
        gpu->info.cuda_ordinal = gpu->info.index;
    }
}

static void number_by_inventory(struct topology *topology, const struct gpu_inventory *inventory)
{
    const struct gpu *found = topology->gpus;
    const size_t found_count = topology->gpu_count;
    topology->gpus = arena_alloc(&topology->arena, inventory->count + found_count, sizeof *found);
    topology->gpu_count = 0;
    for (uint32_t i = 0; i < inventory->count; i++)
        topology->gpus[topology->gpu_count++] = (struct gpu){
            inventory->gpus[i], topology_find(topology, inventory->gpus[i].pci), .numbered = true};
    for (size_t i = 0; i < found_count; i++) {
        bool listed = false;
        for (uint32_t j = 0; j < inventory->count; j++)
            listed |= topology->gpus[j].part == found[i].part;
        if (!listed)
            topology->gpus[topology->gpu_count++] =
                (struct gpu){found[i].info, found[i].part, false};
    }
}

static void number_gpus(struct topology *topology, bool exported,
                        const struct gpu_inventory *inventory)
{
    number_by_address(topology, exported);
    if (!exported && inventory && inventory->count)
        number_by_inventory(topology, inventory);
    for (size_t i = 0; i < topology->gpu_count; i++) {
        struct gpu *gpu = &topology->gpus[i];
        if (gpu->part && gpu->part->kind != PART_GPU)
            gpu->part = NULL;
        if (gpu->part)
            topology->parts[gpu->part->number]->gpu = gpu;
    }
}

static void name_machine(struct topology *topology, hwloc_obj_t root, bool exported)
{
    const char *host = hwloc_obj_get_info_by_name(root, "HostName");
    const char *product = hwloc_obj_get_info_by_name(root, "DMIProductName");
    const char *name = product && *product ? product : host;
    topology->name = name ? arena_printf(&topology->arena, "%s", name) : NULL;
    char here[256] = "";
    gethostname(here, sizeof here - 1);
    topology->foreign = exported && !sysfs_is_recorded() && !(host && strcmp(host, here) == 0);
}

struct topology *topology_load(const char *xml, const struct gpu_inventory *inventory,
                               struct error *error)
{
    hwloc_topology_t hwloc;
    if (hwloc_topology_init(&hwloc) != 0) {
        error_set(error, STATUS_UNAVAILABLE, "cannot start hwloc: %s", strerror(errno));
        return NULL;
    }
    struct topology *topology = NULL;
    if (discover(hwloc, xml, error)) {
        topology = xcalloc(1, sizeof *topology);
        name_machine(topology, hwloc_get_root_obj(hwloc), xml);
        add_cpus_and_nodes(topology, hwloc);
        if (!xml)
            keep_to_this_process(topology);
        for (hwloc_obj_t bridge = NULL; (bridge = hwloc_get_next_bridge(hwloc, bridge));)
            if (bridge->parent->cpuset)
                pci_tree_add(topology, bridge, common_locality(topology, bridge->parent));
        if (!topology->foreign)
            pci_tree_refine(topology);
        pci_tree_settle_links(topology);
        number_gpus(topology, xml, inventory);
    }
    hwloc_topology_destroy(hwloc);
    return topology;
}

void topology_free(struct topology *topology)
{
    if (topology)
        arena_free(&topology->arena);
    free(topology);
}

const char *topology_cpu_list(const struct topology *topology, int32_t node, struct arena *arena)
{
    hwloc_bitmap_t set = hwloc_bitmap_alloc();
    for (size_t i = 0; i < topology->cpu_count; i++)
        if (node == NOT_KNOWN ? topology->cpus[i].allowed : topology->cpus[i].locality.node == node)
            hwloc_bitmap_set(set, (unsigned)topology->cpus[i].number);
    const size_t size = (size_t)hwloc_bitmap_list_snprintf(NULL, 0, set) + 1;
    char *list = arena_alloc(arena, size, 1);
    hwloc_bitmap_list_snprintf(list, size, set);
    hwloc_bitmap_free(set);
    return list;
}

struct short_text part_label(const struct part *part)
{
    struct short_text out;
    if (part->gpu && part->gpu->numbered)
        snprintf(out.text, sizeof out.text, "GPU %u", part->gpu->info.index);
    else if (part->name_count)
        snprintf(out.text, sizeof out.text, "%s", part->names[0]);
    else
        snprintf(out.text, sizeof out.text, "%s%.20s",
                 part->kind == PART_SWITCH ? "switch "
                 : part->gpu               ? "GPU "
                                           : "",
                 pci_format(part->pci).text);
    return out;
}
