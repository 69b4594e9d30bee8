/* What the steps of placement share. */
#pragma once

#include "plan/plan.h"
#include "topo/site.h"

struct placer {
    struct arena arena;
    struct topology *topology;
    const struct gpu_inventory *inventory; /* NULL if none was taken, or the machine is an export */
    bool dry_run;
    struct known_site *sites;
    size_t site_count;
    struct assumed_gpu *assumed_gpus; /* those that a dry run names and the machine lacks */
    json_t *mates;                    /* the resources of this host's ranks, or NULL */
    size_t own_mate;
};

/* One job while it is being placed. */
struct seat {
    struct job *job;
    size_t mate; /* the rank of this host whose job it is; another's is a copy */
    const struct site *site;
    const struct gpu **gpus;   /* for each worker the GPU that it uses or sits near, or NULL */
    const struct site **views; /* for each worker the part of the site that its CPU reaches */
};

struct placing {
    struct placer *placer;
    struct arena *arena;  /* the plan's */
    struct arena scratch; /* freed when the point is placed */
    struct seat *seats;
    size_t seat_count;
};

static inline bool seat_is_own(const struct placing *placing, const struct seat *seat)
{
    return seat->mate == placing->placer->own_mate;
}

/* Makes each job's workers, and sets their `gpu` and the first half of their `reason`. */
bool place_on_gpus(struct placing *placing, struct error *error);
/* The NUMA node that all of the job's workers must run on, or NOT_KNOWN if there is a choice. */
int32_t seat_fixed_node(const struct placing *placing, const struct seat *seat);
/* Sets each worker's `cpu`, `node` and `distance`, and ends its `reason`. */
bool place_on_cpus(struct placing *placing, struct error *error);

struct gpu_set {
    const struct gpu **gpus;
    size_t count;
};

/* The GPUs that a checked --gpu stands for; `auto` gives all that it may choose from. For a job
 * that uses none, those that the machine lacks are left out and hidden ones are not. */
bool gpu_set_select(struct placing *placing, const char *text, bool to_use, struct gpu_set *set,
                    struct error *error);

/* Whether two ranks of this host are shown the same GPUs. */
bool mates_see_alike(const struct placer *placer, size_t mate, size_t other);
/* What a checked --gpu stands for on a rank that is shown other GPUs than this one. */
struct gpu_set mate_gpus(struct placing *placing, size_t mate, const char *text);
/* The CPUs that a rank may use, as in 0-3,8. */
const char *mate_cpus(const struct placer *placer, size_t mate);
