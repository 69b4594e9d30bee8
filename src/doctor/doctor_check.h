/* Inside the doctor: what a check is given, and what it answers. */
#pragma once

#include "base/json.h"
#include "gpu/inventory.h"
#include "system/finding.h"
#include "topo/storage.h"

struct doctor {
    struct arena arena;
    const struct storage *storage; /* NULL for the machine alone, which skips the path checks */
    const struct gpu_inventory *inventory;
    json_t *cufile_config; /* NULL if it cannot be read, for the reason that follows */
    struct error cufile_config_problem;
};

/* Formats a text that lives as long as the doctor. */
#define SAY(doctor, ...) arena_printf(&(doctor)->arena, __VA_ARGS__)

static inline struct finding found_ok(const char *detail)
{
    return (struct finding){FINDING_OK, detail, NULL};
}

static inline struct finding found_problem(const char *detail, const char *fix)
{
    return (struct finding){FINDING_PROBLEM, detail, fix};
}

/* `how` tells how to find out, or is NULL. */
static inline struct finding found_unknown(const char *detail, const char *how)
{
    return (struct finding){FINDING_UNKNOWN, detail, how};
}

/* Adds an item to a list, which starts as NULL. */
static inline const char *list_add(struct doctor *doctor, const char *list, const char *separator,
                                   const char *item)
{
    return list ? SAY(doctor, "%s%s%s", list, separator, item) : item;
}

/* check_software.c */
struct finding check_driver(struct doctor *doctor);
struct finding check_gpu(struct doctor *doctor);
struct finding check_libcufile(struct doctor *doctor);
struct finding check_cufile_json(struct doctor *doctor);
struct finding check_io_uring(struct doctor *doctor);
struct finding check_memlock(struct doctor *doctor);

/* check_gpudirect.c */
struct finding check_nvidia_fs(struct doctor *doctor);
struct finding check_p2pdma(struct doctor *doctor);
struct finding check_rdma(struct doctor *doctor);

/* check_path.c */
struct finding check_file_system(struct doctor *doctor);
struct finding check_mount_options(struct doctor *doctor);
struct finding check_drives(struct doctor *doctor);
struct finding check_udev(struct doctor *doctor);
struct finding check_o_direct(struct doctor *doctor);
struct finding check_alignment(struct doctor *doctor);

/* check_pci.c */
struct finding check_iommu(struct doctor *doctor);
struct finding check_acs(struct doctor *doctor);
struct finding check_bar1(struct doctor *doctor);
struct finding check_links(struct doctor *doctor);
