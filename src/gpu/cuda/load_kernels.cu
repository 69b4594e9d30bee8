#include "gpu/cuda/load_kernels.h"

/* The chains are independent, which hides the latency of each step. x * x - 1.9 is chaotic and
 * stays within 1.9 of 0, so the operands keep changing, as those of real work do. */
extern "C" __global__ void gpuio_load_compute(const struct load_task task)
{
    float values[LOAD_CHAINS];
#pragma unroll
    for (uint32_t i = 0; i < LOAD_CHAINS; i++)
        values[i] = (float)(threadIdx.x * LOAD_CHAINS + i) / (LOAD_THREADS * LOAD_CHAINS);
#pragma unroll 32
    for (uint32_t step = 0; step < LOAD_STEPS; step++)
#pragma unroll
        for (uint32_t i = 0; i < LOAD_CHAINS; i++)
            values[i] = fmaf(values[i], values[i], -1.9f);
    float sum = 0;
#pragma unroll
    for (uint32_t i = 0; i < LOAD_CHAINS; i++)
        sum += values[i];
    /* Never true, but the compiler cannot know that, and so keeps the work. */
    if (sum > 2 * LOAD_CHAINS)
        *(float *)task.buffer = sum;
}

extern "C" __global__ void gpuio_load_memory(const struct load_task task)
{
    enum { VECTORS = LOAD_CHUNK_BYTES / sizeof(uint4) / LOAD_THREADS };
    const uint64_t chunk = (task.first_chunk + blockIdx.x) % task.chunk_count;
    uint4 *memory = (uint4 *)(task.buffer + chunk * LOAD_CHUNK_BYTES) + threadIdx.x;
    uint4 held[VECTORS];
#pragma unroll
    for (uint32_t i = 0; i < VECTORS; i++)
        held[i] = memory[i * LOAD_THREADS];
#pragma unroll
    for (uint32_t i = 0; i < VECTORS; i++)
        memory[i * LOAD_THREADS] =
            make_uint4(held[i].y, held[i].z, held[i].w, held[i].x * 0x9e3779b1 + threadIdx.x);
}
