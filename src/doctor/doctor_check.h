/* Inside the doctor: what a check is given, and what it answers. */
#pragma once

#include "base/json.h"
#include "gpu/inventory.h"
#include "system/finding.h"
#include "topo/storage.h"

struct exam {
    struct arena arena;
    const struct storage *storage; /* NULL for the machine alone, which skips the path checks */
    const struct gpu_inventory *inventory;
    json_t *cufile_config; /* NULL if it cannot be read, for the reason that follows */
    struct error cufile_config_problem;
};

/* Formats a text that lives as long as the exam. */
#define SAY(exam, ...) arena_printf(&(exam)->arena, __VA_ARGS__)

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
static inline const char *list_add(struct exam *exam, const char *list, const char *separator,
                                   const char *item)
{
    return list ? SAY(exam, "%s%s%s", list, separator, item) : item;
}

/* exam_software.c */
struct finding examine_driver(struct exam *exam);
struct finding examine_gpu(struct exam *exam);
struct finding examine_libcufile(struct exam *exam);
struct finding examine_cufile_json(struct exam *exam);
struct finding examine_io_uring(struct exam *exam);
struct finding examine_memlock(struct exam *exam);

/* exam_gpudirect.c */
struct finding examine_nvidia_fs(struct exam *exam);
struct finding examine_p2pdma(struct exam *exam);
struct finding examine_rdma(struct exam *exam);

/* exam_path.c */
struct finding examine_file_system(struct exam *exam);
struct finding examine_mount_options(struct exam *exam);
struct finding examine_drives(struct exam *exam);
struct finding examine_udev(struct exam *exam);
struct finding examine_o_direct(struct exam *exam);
struct finding examine_alignment(struct exam *exam);

/* exam_pci.c */
struct finding examine_iommu(struct exam *exam);
struct finding examine_acs(struct exam *exam);
struct finding examine_bar1(struct exam *exam);
struct finding examine_links(struct exam *exam);
