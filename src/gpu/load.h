/* The kernels of --gpu-load on one GPU. Every call comes from the thread that has bound that GPU.
 */
#pragma once

#include "base/arith.h"
#include "base/units.h"
#include "gpu/inventory.h"

enum gpu_load_kind { GPU_LOAD_OFF, GPU_LOAD_COMPUTE, GPU_LOAD_MEMORY };

/* The most launches that may be queued. They outlast a time slice of the CPU's scheduler. */
enum { GPU_LOAD_QUEUE = 8 };

/* The GPU memory that the load takes. The memory-bound kernel must not be served by the L2 cache.
 */
static inline uint64_t gpu_load_bytes(enum gpu_load_kind kind, const struct gpu_info *gpu)
{
    return kind == GPU_LOAD_MEMORY ? round_up(MAX(8 * gpu->l2_bytes, 64 * MIB), MIB) : 0;
}

struct gpu_load;

struct gpu_load *gpu_load_open(enum gpu_load_kind kind, uint64_t buffer_bytes, struct error *error);
/* The blocks of threads that the GPU runs at one time. */
uint32_t gpu_load_wave_blocks(void);
/* What one block does: floating-point operations, or bytes read and written. */
uint64_t gpu_load_block_work(const struct gpu_load *load);

bool gpu_load_launch(struct gpu_load *load, uint32_t blocks, struct error *error);
/* Sleeps until the oldest launch has ended. The time is by the GPU's clock, from the end of the
 * launch before, so it includes any gap between the two. */
bool gpu_load_await(struct gpu_load *load, uint64_t *elapsed_ns, struct error *error);
/* Whether every launch has ended, so that the GPU has none of this work left. */
bool gpu_load_is_drained(const struct gpu_load *load);
/* Waits for the launches that are queued. */
void gpu_load_close(struct gpu_load *load);
