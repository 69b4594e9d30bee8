/* The GPUs and GPU libraries of this machine. Plain data: a runner fills it in shared memory. */
#pragma once

#include "base/pci.h"

enum { GPU_LIMIT = 64 };

/* Takes the GPU's name. */
#define GPU_LACKS_GPUDIRECT                                                                        \
    "the %s does not support GPUDirect: no other device may reach its memory"
#define GPU_LACKS_GPUDIRECT_FIX                                                                    \
    "use --engine bounce or --cufile force_compat_mode=true, or a data-centre or workstation GPU"

struct gpu_info {
    uint32_t index; /* as nvidia-smi numbers it */
    struct pci_address pci;
    char uuid[48]; /* GPU-xxxxxxxx-... */
    char name[96];
    uint64_t memory_bytes, free_bytes; /* 0 when unknown, as are the next two */
    uint64_t bar1_bytes, bar1_free_bytes;
    bool visible; /* CUDA offers it: CUDA_VISIBLE_DEVICES does not hide it */
    bool whole;   /* CUDA and NVML give it the same UUID: it is no MIG instance */
    /* What CUDA says of a visible GPU. */
    uint32_t cuda_ordinal;
    uint32_t compute_major; /* 8 is Ampere; 0 when unknown */
    bool lacks_gpudirect;   /* no other device may reach its memory, as on a GeForce */
    bool has_dmabuf;
    bool is_coherent; /* the kernel may keep its own pages in this GPU's memory, as on Grace Hopper
                       */
    uint64_t l2_bytes;
    char cuda_uuid[48]; /* under MIG, the instance's */
    /* Who was on a whole GPU before gpuio made any context. */
    uint32_t other_processes;
    bool was_busy;         /* although NVML listed no process */
    double unlisted_bytes; /* as in struct gpu_users */
};

struct gpu_inventory {
    struct gpu_info gpus[GPU_LIMIT]; /* in order of index */
    uint32_t count;
    char driver_version[80]; /* "" when unknown */
    int cuda_version;        /* 13000 is 13.0; 0 when unknown */
    int cufile_version;      /* 1170 is 1.17; 0 when unknown */
    char cufile_path[512];
    /* Why CUDA, or libcufile, cannot be used here, with the remedy. The status is OK if it can. */
    struct error cuda_problem, cufile_problem;
    bool driver_is_broken; /* that problem is a fault, and not just the lack of a driver or a GPU */
};

/* Initialises CUDA, so only a runner may call it. It makes no context. */
void gpu_inventory_take(struct gpu_inventory *inventory);
