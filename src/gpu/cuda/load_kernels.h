/*
 * The kernels of --gpu-load. Each takes a struct load_task by value, and has a grid of one row. A
 * block is short, so other kernels get their turn as they do between the tiles of a matrix product.
 *
 *   gpuio_load_compute   makes LOAD_CHAINS * LOAD_STEPS multiply-adds of floats in each thread.
 *   gpuio_load_memory    reads and rewrites chunk (first_chunk + x) % chunk_count in block x.
 */
#pragma once

#include <stdint.h>

enum { LOAD_THREADS = 256, LOAD_CHAINS = 8, LOAD_STEPS = 256, LOAD_CHUNK_BYTES = 16384 };

struct load_task {
    uint8_t *buffer; /* device memory; NULL for gpuio_load_compute */
    uint32_t first_chunk, chunk_count;
};
