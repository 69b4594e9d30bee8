/* The kernels of gpu/cuda/load_kernels.h. They do no work, and take a known time for each block. */
#include "cuda_inside.h"

static void take_time(unsigned blocks)
{
    const uint64_t percent = standin_has_transferred() ? setting("LOAD_TIME_PERCENT", 100) : 100;
    standin_spend_ns(blocks * setting("LOAD_BLOCK_NS", 1000) * percent / 100);
}

CUresult load_compute(const struct load_task *task, unsigned blocks)
{
    (void)task;
    take_time(blocks);
    return (CUresult)setting("LOAD_ERROR", CUDA_SUCCESS);
}

CUresult load_memory(const struct load_task *task, unsigned blocks)
{
    const size_t size_bytes = (size_t)task->chunk_count * LOAD_CHUNK_BYTES;
    if (size_bytes < 4 * (setting("L2_MIB", 4) << 20))
        breach("gpuio_load_memory's %zu bytes would partly stay in the L2 cache", size_bytes);
    if (!gpu_reach(task->buffer, size_bytes, "gpuio_load_memory's buffer"))
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    return load_compute(task, blocks);
}
