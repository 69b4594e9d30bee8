#include "topo/pci_tree.h"

#include "base/arith.h"
#include "topo/nvme.h"
#include "topo/sysfs.h"

#include <stdlib.h>
#include <string.h>

enum { VENDOR_NVIDIA = 0x10de, VENDOR_AMD = 0x1002 };
enum {
    BASE_CLASS_STORAGE = 0x01,
    BASE_CLASS_NETWORK = 0x02,
    BASE_CLASS_DISPLAY = 0x03,
    CLASS_NVME = 0x0108,
    CLASS_FIBRE_CHANNEL = 0x0c04,
    CLASS_INFINIBAND = 0x0c06,
    CLASS_ACCELERATOR = 0x1200, /* AMD Instinct from MI300 on */
};

static bool is_gpu(const struct hwloc_pcidev_attr_s *pci)
{
    /* Rage XL, Radeon 7000 and ES1000 drive servers' consoles under AMD's vendor number. */
    static const uint16_t console_chips[] = {0x4752, 0x5159, 0x515e, 0x5969};
    const bool display = pci->class_id >> 8 == BASE_CLASS_DISPLAY;
    if (pci->vendor_id != VENDOR_AMD)
        return pci->vendor_id == VENDOR_NVIDIA && display;
    for (size_t i = 0; i < COUNT_OF(console_chips); i++)
        if (pci->device_id == console_chips[i])
            return false;
    return display || pci->class_id == CLASS_ACCELERATOR;
}

static enum part_kind device_kind(const struct hwloc_pcidev_attr_s *pci)
{
    if (is_gpu(pci))
        return PART_GPU;
    if (pci->class_id == CLASS_NVME)
        return PART_NVME;
    if (pci->class_id >> 8 == BASE_CLASS_STORAGE || pci->class_id == CLASS_FIBRE_CHANNEL)
        return PART_STORAGE;
    if (pci->class_id >> 8 == BASE_CLASS_NETWORK || pci->class_id == CLASS_INFINIBAND)
        return PART_NIC;
    return PART_OTHER;
}

/* An export does not say which bridges are switches. Ports and switches alternate from the root
 * down; and a link has one device at its end, so a bridge with several bridges under it is a
 * switch wherever a hypervisor has put it. */
static enum part_kind bridge_kind(hwloc_obj_t bridge, const struct part *parent)
{
    hwloc_obj_t first = NULL;
    for (hwloc_obj_t child = bridge->io_first_child; child; child = child->next_sibling) {
        if (child->type != HWLOC_OBJ_BRIDGE)
            continue;
        if (first && first->attr->pcidev.dev != child->attr->pcidev.dev)
            return PART_SWITCH;
        first = child;
    }
    return parent->kind == PART_PORT ? PART_SWITCH : PART_PORT;
}

static struct part *add_part(struct topology *topology, struct part *parent, enum part_kind kind,
                             struct pci_address address)
{
    struct part *part = arena_alloc(&topology->arena, 1, sizeof *part);
    *part = (struct part){
        .kind = kind, .number = (uint32_t)topology->part_count, .parent = parent, .pci = address};
    *ARENA_PUSH(&topology->arena, topology->parts, topology->part_count) = part;
    if (parent) {
        part->locality = parent->locality;
        struct part **last = &parent->first_child;
        while (*last)
            last = &(*last)->next_sibling;
        *last = part;
    }
    return part;
}

static const char *copy_info(struct topology *topology, hwloc_obj_t object, const char *key)
{
    const char *value = hwloc_obj_get_info_by_name(object, key);
    return value && *value ? arena_printf(&topology->arena, "%s", value) : NULL;
}

static void add_names(struct topology *topology, struct part *part, hwloc_obj_t object,
                      hwloc_obj_osdev_type_t type)
{
    for (hwloc_obj_t child = object->io_first_child; child; child = child->next_sibling) {
        if (child->type != HWLOC_OBJ_OS_DEVICE || child->attr->osdev.type != type || !child->name)
            continue;
        /* A hidden multipath device has no node in /dev, so its controller's name stands for it. */
        const char *controller = nvme_controller_of_path(&topology->arena, child->name);
        const char *name =
            controller ? controller : arena_printf(&topology->arena, "%s", child->name);
        arena_add_name(&topology->arena, &part->names, &part->name_count, name);
        const char *model = copy_info(topology, child, "Model");
        /* udev puts a volume's description there when the whole drive is one. */
        if (model && part->kind == PART_NVME && !strstr(model, "/dev/"))
            part->model = model;
    }
}

static void add_gpu(struct topology *topology, struct part *part, hwloc_obj_t object)
{
    struct gpu *gpu = ARENA_PUSH(&topology->arena, topology->gpus, topology->gpu_count);
    *gpu = (struct gpu){.info.pci = part->pci, .part = part};
    gpu->info.visible = object->attr->pcidev.vendor_id == VENDOR_NVIDIA;
    for (hwloc_obj_t child = object->io_first_child; child; child = child->next_sibling) {
        const char *model = copy_info(topology, child, "GPUModel");
        const char *uuid = hwloc_obj_get_info_by_name(child, "NVIDIAUUID");
        if (model)
            part->model = model;
        if (uuid)
            snprintf(gpu->info.uuid, sizeof gpu->info.uuid, "%s", uuid);
    }
    snprintf(gpu->info.name, sizeof gpu->info.name, "%s", part->model ? part->model : "");
}

static void add_children(struct topology *topology, struct part *parent, hwloc_obj_t above)
{
    for (hwloc_obj_t object = above->io_first_child; object; object = object->next_sibling) {
        if (object->type == HWLOC_OBJ_OS_DEVICE)
            continue;
        const struct hwloc_pcidev_attr_s *pci = &object->attr->pcidev; /* a bridge's too */
        const bool bridge = object->type == HWLOC_OBJ_BRIDGE;
        struct part *part =
            add_part(topology, parent, bridge ? bridge_kind(object, parent) : device_kind(pci),
                     (struct pci_address){pci->domain, pci->bus, pci->dev, pci->func});
        part->link_bytes_per_second = pci->linkspeed * 1e9;
        part->model = copy_info(topology, object, "PCIDevice");
        add_names(topology, part, object, HWLOC_OBJ_OSDEV_OPENFABRICS);
        add_names(topology, part, object, HWLOC_OBJ_OSDEV_NETWORK);
        add_names(topology, part, object, HWLOC_OBJ_OSDEV_BLOCK);
        if (part->kind == PART_GPU)
            add_gpu(topology, part, object);
        add_children(topology, part, object);
    }
}

void pci_tree_add(struct topology *topology, hwloc_obj_t host_bridge, struct locality locality)
{
    const struct pci_address bus = {host_bridge->attr->bridge.downstream.pci.domain,
                                    host_bridge->attr->bridge.downstream.pci.secondary_bus, 0, 0};
    struct part *part = add_part(topology, NULL, PART_HOST_BRIDGE, bus);
    part->locality = locality;
    add_children(topology, part, host_bridge);
}

static double device_number(struct arena *arena, struct pci_address address, const char *file)
{
    return strtod(sysfs_line(arena, "/sys/bus/pci/devices/%s/%s", pci_format(address).text, file),
                  NULL);
}

/* PCIe 1 and 2 spend 2 bits in 10 on encoding, 3 to 5 spend 2 in 130, and 6 spends 14 in 256. */
static double link_rate(double gigatransfers, double lanes)
{
    const double payload = gigatransfers < 8 ? 0.8 : gigatransfers < 64 ? 128.0 / 130 : 242.0 / 256;
    return lanes <= 32 ? gigatransfers * 1e9 * payload * lanes / 8 : 0;
}

/* An idle GPU slows its link to PCIe 1. Under load it runs at the best that both ends can do. */
static void refine_gpu(struct arena *arena, struct part *part)
{
    struct part *port = part->parent->kind == PART_PORT ? part->parent : NULL;
    const double own = device_number(arena, part->pci, "max_link_speed");
    const double above = port ? device_number(arena, port->pci, "max_link_speed") : 0;
    const double rate = link_rate(above > 0 ? MIN(own, above) : own,
                                  device_number(arena, part->pci, "current_link_width"));
    if (rate <= 0)
        return;
    part->link_bytes_per_second = rate;
    if (port)
        port->link_bytes_per_second = rate;
}

static void refine_nic(struct arena *arena, struct part *part)
{
    for (size_t i = 0; i < part->name_count && part->wire_bytes_per_second == 0; i++) {
        const char *hca = arena_printf(arena, "/sys/class/infiniband/%s/ports", part->names[i]);
        for (const char **port = sysfs_list(arena, "%s", hca); *port; port++)
            if (strstr(sysfs_line(arena, "%s/%s/state", hca, *port), "ACTIVE"))
                part->wire_bytes_per_second +=
                    strtod(sysfs_line(arena, "%s/%s/rate", hca, *port), NULL) * 1e9 / 8;
    }
    if (part->wire_bytes_per_second > 0)
        return;
    for (size_t i = 0; i < part->name_count; i++) {
        const double megabits =
            strtod(sysfs_line(arena, "/sys/class/net/%s/speed", part->names[i]), NULL);
        part->wire_bytes_per_second += MAX(megabits, 0) * 1e6 / 8;
    }
}

/* hwloc leaves out the five-digit domains of Intel VMD: such a drive goes beside its VMD device. */
static struct part *add_vmd_drive(struct topology *topology, char *path, struct pci_address address)
{
    struct arena *arena = &topology->arena;
    for (char *slash; (slash = strrchr(path, '/')); *slash = '\0') {
        struct pci_address above;
        const struct part *vmd =
            pci_parse(slash + 1, &above) ? topology_find(topology, above) : NULL;
        if (!vmd)
            continue;
        struct part *part = add_part(topology, vmd->parent, PART_NVME, address);
        part->link_bytes_per_second =
            link_rate(device_number(arena, address, "current_link_speed"),
                      device_number(arena, address, "current_link_width"));
        return part;
    }
    return NULL;
}

/* hwloc knows a model only from udev, which has none for a multipath device or in a container. */
static void refine_nvme(struct topology *topology, const char *controller)
{
    struct arena *arena = &topology->arena;
    char *path = sysfs_resolve(arena, "/sys/class/nvme/%s", controller);
    struct pci_address address;
    if (!path || !sysfs_pci_ancestor(path, &address))
        return;
    const struct part *known = topology_find(topology, address);
    struct part *part =
        known ? topology->parts[known->number] : add_vmd_drive(topology, path, address);
    if (!part)
        return;
    if (part->name_count == 0)
        *ARENA_PUSH(arena, part->names, part->name_count) = controller;
    const char *model = sysfs_line(arena, "/sys/class/nvme/%s/model", controller);
    if (*model)
        part->model = model;
}

void pci_tree_refine(struct topology *topology)
{
    for (size_t i = 0; i < topology->part_count; i++) {
        if (topology->parts[i]->kind == PART_GPU)
            refine_gpu(&topology->arena, topology->parts[i]);
        else if (topology->parts[i]->kind == PART_NIC)
            refine_nic(&topology->arena, topology->parts[i]);
    }
    for (const char **name = sysfs_list(&topology->arena, "/sys/class/nvme"); *name; name++)
        refine_nvme(topology, *name);
}

void pci_tree_settle_links(struct topology *topology)
{
    for (size_t i = 0; i < topology->part_count; i++) {
        struct part *port = topology->parts[i];
        if (port->kind != PART_PORT)
            continue;
        double rate = 0;
        for (const struct part *end = port->first_child; end; end = end->next_sibling)
            rate = MAX(rate, end->link_bytes_per_second);
        if (rate > 0 && (port->link_bytes_per_second == 0 || rate < port->link_bytes_per_second))
            port->link_bytes_per_second = rate;
        for (struct part *end = port->first_child; end; end = end->next_sibling)
            end->link_bytes_per_second = port->link_bytes_per_second;
    }
}
