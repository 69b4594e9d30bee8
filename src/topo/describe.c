#include "topo/describe.h"

#include "topo/bottleneck.h"

#include <math.h>

static const char *const kind_names[] = {
    [PART_HOST_BRIDGE] = "host-bridge",
    [PART_PORT] = "port",
    [PART_SWITCH] = "switch",
    [PART_GPU] = "gpu",
    [PART_NVME] = "nvme",
    [PART_STORAGE] = "storage",
    [PART_NIC] = "nic",
    [PART_OTHER] = "other",
};

static json_t *json_pci(struct pci_address address)
{
    return json_string(pci_format(address).text);
}

static json_t *json_node(int32_t node)
{
    return node == NOT_KNOWN ? json_null() : json_integer(node);
}

static json_t *json_rate(double bytes_per_second)
{
    return bytes_per_second > 0 ? json_integer(llround(bytes_per_second / 1e6) * 1000000)
                                : json_null();
}

static json_t *json_texts(const char *const *texts, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_text(texts[i]));
    return array;
}

static json_t *json_gpu_index(const struct gpu *gpu)
{
    return gpu->numbered ? json_integer(gpu->info.index) : json_null();
}

static json_t *describe_gpu(const struct gpu *gpu)
{
    return json_pack(
        "{so so so so so so sb}", "index", json_gpu_index(gpu), "pci", json_pci(gpu->info.pci),
        "numa", json_node(gpu->part ? gpu->part->locality.node : NOT_KNOWN), "name",
        json_text(*gpu->info.name ? gpu->info.name : NULL), "uuid",
        json_text(*gpu->info.uuid ? gpu->info.uuid : NULL), "link",
        json_rate(gpu->part ? gpu->part->link_bytes_per_second : 0), "visible", gpu->info.visible);
}

static json_t *describe_device(const struct part *part)
{
    return json_pack(
        "{ss so so so so so so so}", "kind", kind_names[part->kind], "pci", json_pci(part->pci),
        "name", json_text(part_label(part).text), "numa", json_node(part->locality.node), "names",
        json_texts(part->names, part->name_count), "model", json_text(part->model), "link",
        json_rate(part->link_bytes_per_second), "wire", json_rate(part->wire_bytes_per_second));
}

static bool are_alike(const json_t *a, const json_t *b)
{
    static const char *const keys[] = {"kind", "model", "link", "wire"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const json_t *left = json_object_get(a, keys[i]), *right = json_object_get(b, keys[i]);
        if ((left || right) && !json_equal(left, right))
            return false;
    }
    return json_object_get(a, "names") && json_object_get(b, "names");
}

/* Three or more like devices side by side become one entry, which keeps the first's address. */
static void fold_siblings(json_t *children)
{
    for (size_t first = 0; first < json_array_size(children); first++) {
        json_t *kept = json_array_get(children, first);
        size_t count = 1;
        for (size_t i = first + 1; i < json_array_size(children); i++)
            count += are_alike(kept, json_array_get(children, i));
        if (count < 3)
            continue;
        json_t *name = NULL;
        for (size_t i = json_array_size(children); --i > first;) {
            const json_t *other = json_array_get(children, i);
            if (!are_alike(kept, other))
                continue;
            if (!name)
                name = json_sprintf("%s .. %s", json_text_at(kept, "name"),
                                    json_text_at(other, "name"));
            json_array_remove(children, i);
        }
        json_object_set_new(kept, "name", name);
        json_object_set_new(kept, "count", json_count(count));
        json_object_del(kept, "names");
    }
}

static void fold_tree(json_t *entry)
{
    json_t *children = json_object_get(entry, "children");
    fold_siblings(children);
    for (size_t i = 0; i < json_array_size(children); i++)
        fold_tree(json_array_get(children, i));
}

/* Ports are left out, and so is whatever leads to no GPU, drive or NIC. */
static void add_to_tree(json_t *siblings, const struct part *part)
{
    json_t *children = json_array();
    for (const struct part *child = part->first_child; child; child = child->next_sibling)
        add_to_tree(children, child);
    const bool is_leaf = part->gpu || part_is_device(part);
    if (part->kind == PART_PORT || (!is_leaf && json_array_size(children) == 0)) {
        json_array_extend(siblings, children);
        json_decref(children);
        return;
    }
    const char *model = part->gpu && *part->gpu->info.name ? part->gpu->info.name : part->model;
    json_t *entry =
        json_pack("{ss so so so}", "kind", kind_names[part->kind], "name",
                  is_leaf ? json_text(part_label(part).text)
                          : json_string(part->kind == PART_SWITCH ? "switch" : "host bridge"),
                  "pci", json_pci(part->pci), "link", json_rate(part->link_bytes_per_second));
    if (is_leaf && model)
        json_object_set_new(entry, "model", json_text(model));
    if (part->wire_bytes_per_second > 0)
        json_object_set_new(entry, "wire", json_rate(part->wire_bytes_per_second));
    if (part_is_device(part))
        json_object_set_new(entry, "names", json_texts(part->names, part->name_count));
    json_object_set_new(entry, "children", children);
    json_array_append_new(siblings, entry);
}

static json_t *add_host_bridges(json_t *siblings, const struct topology *topology, int32_t node)
{
    for (size_t i = 0; i < topology->part_count; i++)
        if (!topology->parts[i]->parent && topology->parts[i]->locality.node == node)
            add_to_tree(siblings, topology->parts[i]);
    return siblings;
}

static json_t *describe_tree(const struct topology *topology)
{
    struct arena arena = {0};
    json_t *children = json_array();
    for (size_t i = 0; i < topology->node_count; i++) {
        const struct numa_node *node = &topology->nodes[i];
        json_array_append_new(
            children, json_pack("{ss so sn sn ss so so}", "kind", "numa", "name",
                                json_sprintf("NUMA %d", node->number), "pci", "link", "cpus",
                                topology_cpu_list(topology, node->number, &arena), "memory_bytes",
                                json_count_if(node->memory_bytes, node->memory_bytes), "children",
                                add_host_bridges(json_array(), topology, node->number)));
    }
    add_host_bridges(children, topology, NOT_KNOWN);
    arena_free(&arena);
    return json_pack("{ss so sn sn so}", "kind", "machine", "name",
                     json_text(topology->name ? topology->name : "machine"), "pci", "link",
                     "children", children);
}

json_t *describe_topology(const struct topology *topology, bool fold)
{
    json_t *gpus = json_array(), *devices = json_array(), *distances = json_array();
    for (size_t i = 0; i < topology->part_count; i++)
        if (part_is_device(topology->parts[i]))
            json_array_append_new(devices, describe_device(topology->parts[i]));
    for (size_t g = 0; g < topology->gpu_count; g++) {
        const struct gpu *gpu = &topology->gpus[g];
        json_array_append_new(gpus, describe_gpu(gpu));
        for (size_t i = 0; i < topology->part_count && gpu->part; i++) {
            const struct part *part = topology->parts[i];
            if (part_is_device(part))
                json_array_append_new(distances,
                                      json_pack("{so so ss}", "gpu", json_pci(gpu->info.pci),
                                                "device", json_pci(part->pci), "class",
                                                distance_name(part_distance(gpu->part, part))));
        }
    }
    json_t *tree = describe_tree(topology);
    if (fold)
        fold_tree(tree);
    return json_pack("{so so so so}", "gpus", gpus, "devices", devices, "distances", distances,
                     "tree", tree);
}

static json_t *describe_link(const struct topology *topology, const struct site *site,
                             const struct gpu *gpu)
{
    struct arena arena = {0};
    const struct bottleneck link = bottleneck_find(
        topology, &(struct flow){site_from_gpu(site, gpu), gpu, .peer_to_peer = true}, 1, &arena);
    json_t *entry = link.name ? json_pack("{so so}", "name", json_text(link.name),
                                          "bytes_per_second", json_rate(link.bytes_per_second))
                              : json_null();
    arena_free(&arena);
    return entry;
}

static json_t *describe_nearest(const struct topology *topology, const struct site *site,
                                const struct gpu *nearest)
{
    json_t *gpus = json_array();
    for (size_t i = 0; nearest && i < topology->gpu_count; i++) {
        const struct gpu *gpu = &topology->gpus[i];
        const struct reach reach = site_reach(site, gpu);
        if (reach.cost == site_reach(site, nearest).cost)
            json_array_append_new(gpus, json_pack("{so so ss}", "index", json_gpu_index(gpu), "pci",
                                                  json_pci(gpu->info.pci), "class",
                                                  distance_name(reach.distance)));
    }
    return gpus;
}

json_t *describe_site(const struct topology *topology, const struct site *site)
{
    static const struct storage no_storage = {.fs_type = ""};
    const struct storage *storage = site->storage ? site->storage : &no_storage;
    const struct gpu *nearest = site_nearest_gpu(topology, site, false);
    json_t *devices = json_array();
    for (size_t i = 0; i < site->device_count; i++)
        json_array_append_new(devices, describe_device(site->devices[i]));
    const bool mounted = *storage->fs_type;
    return json_pack(
        "{so so so so so so so so so so sb so so}", "path", json_text(storage->path), "fs_type",
        json_text(mounted ? storage->fs_type : NULL), "mount_point",
        json_text(mounted ? storage->mount_point : NULL), "block", json_text(storage->block),
        "disks", json_texts(storage->disks, storage->disk_count), "nics",
        json_texts(storage->nics, storage->nic_count), "hcas",
        json_texts(storage->hcas, storage->hca_count), "devices", devices, "unknown",
        json_text(site->unknown_reason), "caveat", json_text(site->caveat), "in_memory",
        storage->kind == STORAGE_MEMORY, "nearest_gpus", describe_nearest(topology, site, nearest),
        "link", describe_link(topology, site, nearest));
}
