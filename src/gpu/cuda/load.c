#include "gpu/load.h"

#include "base/alloc.h"
#include "base/embed.h"
#include "gpu/cuda/driver.h"
#include "gpu/cuda/load_kernels.h"

#include <stdlib.h>

EMBED_FILE(load_ptx, LOAD_PTX);

/* An event follows each launch, and one more marks the start of the oldest. */
enum { EVENTS = GPU_LOAD_QUEUE + 1 };

struct gpu_load {
    enum gpu_load_kind kind;
    CUfunction kernel;
    CUstream stream;
    CUevent events[EVENTS]; /* events[n % EVENTS] is reached once n launches have ended */
    uint64_t launched, awaited;
    struct load_task task;
};

static bool load_kernel(struct gpu_load *load, struct error *error)
{
    const char *name = load->kind == GPU_LOAD_MEMORY ? "gpuio_load_memory" : "gpuio_load_compute";
    CUmodule module = NULL;
    return cuda_check(cuda.cuModuleLoadData(&module, load_ptx), "loading the kernels", error) &&
           cuda_check(cuda.cuModuleGetFunction(&load->kernel, module, name), name, error);
}

static bool make_stream(struct gpu_load *load, struct error *error)
{
    bool ok = cuda_check(cuda.cuStreamCreate(&load->stream, CU_STREAM_NON_BLOCKING),
                         "cuStreamCreate", error);
    for (size_t i = 0; ok && i < EVENTS; i++)
        ok = cuda_check(cuda.cuEventCreate(&load->events[i], CU_EVENT_BLOCKING_SYNC),
                        "cuEventCreate", error);
    return ok &&
           cuda_check(cuda.cuEventRecord(load->events[0], load->stream), "cuEventRecord", error);
}

static bool make_buffer(struct gpu_load *load, uint64_t size_bytes, struct error *error)
{
    CUdeviceptr address = 0;
    if (size_bytes &&
        !cuda_check(cuda.cuMemAlloc(&address, size_bytes), "allocating GPU memory", error))
        return false;
    load->task = (struct load_task){.buffer = cuda_pointer(address),
                                    .chunk_count = (uint32_t)(size_bytes / LOAD_CHUNK_BYTES)};
    return true;
}

struct gpu_load *gpu_load_open(enum gpu_load_kind kind, uint64_t buffer_bytes, struct error *error)
{
    struct gpu_load *load = xcalloc(1, sizeof *load);
    load->kind = kind;
    if (load_kernel(load, error) && make_buffer(load, buffer_bytes, error) &&
        make_stream(load, error))
        return load;
    gpu_load_close(load);
    return NULL;
}

uint32_t gpu_load_wave_blocks(void)
{
    const CUdevice device = cuda_bound_device();
    const int threads =
        cuda_device_attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 1) *
        cuda_device_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048);
    return (uint32_t)MAX(threads / LOAD_THREADS, 1);
}

uint64_t gpu_load_block_work(const struct gpu_load *load)
{
    return 2 * (load->kind == GPU_LOAD_MEMORY ? LOAD_CHUNK_BYTES
                                              : (uint64_t)LOAD_THREADS * LOAD_CHAINS * LOAD_STEPS);
}

bool gpu_load_launch(struct gpu_load *load, uint32_t blocks, struct error *error)
{
    void *task = &load->task;
    if (!cuda_check(cuda.cuLaunchKernel(load->kernel, blocks, 1, 1, LOAD_THREADS, 1, 1, 0,
                                        load->stream, &task, NULL),
                    "cuLaunchKernel", error))
        return false;
    /* The next launch goes on from here, so no chunk comes again before all the others have. */
    if (load->task.chunk_count)
        load->task.first_chunk = (load->task.first_chunk + blocks) % load->task.chunk_count;
    return cuda_check(cuda.cuEventRecord(load->events[++load->launched % EVENTS], load->stream),
                      "cuEventRecord", error);
}

bool gpu_load_await(struct gpu_load *load, uint64_t *elapsed_ns, struct error *error)
{
    CUevent start = load->events[load->awaited % EVENTS];
    CUevent end = load->events[++load->awaited % EVENTS];
    float milliseconds = 0;
    const bool ok =
        cuda_check(cuda.cuEventSynchronize(end), "waiting for the GPU", error) &&
        cuda_check(cuda.cuEventElapsedTime(&milliseconds, start, end), "cuEventElapsedTime", error);
    *elapsed_ns = (uint64_t)((double)milliseconds * (double)NS_PER_MS + 0.5);
    return ok;
}

bool gpu_load_is_drained(const struct gpu_load *load)
{
    return cuda.cuEventQuery(load->events[load->launched % EVENTS]) == CUDA_SUCCESS;
}

void gpu_load_close(struct gpu_load *load)
{
    if (load->stream) {
        cuda.cuStreamSynchronize(load->stream);
        cuda.cuStreamDestroy(load->stream);
    }
    for (size_t i = 0; i < EVENTS && load->events[i]; i++)
        cuda.cuEventDestroy(load->events[i]);
    if (load->task.buffer)
        cuda.cuMemFree(cuda_address(load->task.buffer));
    free(load);
}
