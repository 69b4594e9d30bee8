/* Gives each worker its GPU, core and NUMA node. */
#pragma once

#include "plan/plan.h"

/* --gpu cuda:1 is the device that cudaSetDevice(1) would choose. */
#define CUDA_ORDINAL_PREFIX "cuda:"

/* Check the spelling of --gpu, --cpus and --near, whatever this machine has. */
bool placement_check_gpu(struct arena *arena, const char **text, struct error *error);
bool placement_check_cpus(struct arena *arena, const char **text, struct error *error);
bool placement_check_near(struct arena *arena, const char **text, struct error *error);

struct placer;

/* `xml` names another machine's lstopo export, or is NULL for this machine; the GPUs are then
 * those of the export. `inventory` is NULL when no job may use a GPU, and must outlive the placer.
 * In a dry run the targets, GPUs, CPUs and nodes that the options name need not exist. */
struct placer *placer_open(const char *xml, const struct gpu_inventory *inventory, bool dry_run,
                           struct error *error);
/* Whether there is a GPU to place work on. */
bool placer_has_gpu(const struct placer *placer);
/* Sets each job's `storage` and `workers`, replaces `auto` in its options.gpu and options.numa,
 * and sets the point's warnings and link. A GPU that is not there is STATUS_UNAVAILABLE. */
bool placer_place(struct placer *placer, struct arena *arena, struct point *point,
                  struct error *error);
/* The GPUs that the text of --gpu stands for, each as --gpu would name it alone; `auto` is all. */
bool placer_list_gpus(struct placer *placer, struct arena *arena, const char *text,
                      struct text_list *names, struct error *error);
/* The CPUs and GPUs that this process may use. */
json_t *placer_resources(const struct placer *placer);
/* Takes over the resources of every rank of this host, of which this is number `own`. From then on
 * it leaves room for their workers. */
void placer_share(struct placer *placer, json_t *resources, size_t own);
/* The result's `system.topology`. */
json_t *placer_topology(const struct placer *placer);
void placer_close(struct placer *placer);
