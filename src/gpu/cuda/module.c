#include "gpu/cuda/module.h"

#include "base/arith.h"
#include "base/embed.h"
#include "gpu/cuda/kernels.h"
#include "gpu/inventory.h"

#include <pthread.h>

EMBED_FILE(kernels_ptx, KERNELS_PTX);
EMBED_FILE(pascal_ptx, PASCAL_PTX);

bool module_find_kernel(CUfunction *kernel, const char *name, struct error *error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static CUmodule modules[GPU_LIMIT];
    CUmodule *module = &modules[cuda_bound_device()];
    pthread_mutex_lock(&lock);
    const bool ok =
        (*module || cuda.cuModuleLoadData(module, kernels_ptx) == CUDA_SUCCESS ||
         cuda_check(cuda.cuModuleLoadData(module, pascal_ptx), "loading the kernels", error)) &&
        cuda_check(cuda.cuModuleGetFunction(kernel, *module, name), name, error);
    pthread_mutex_unlock(&lock);
    return ok;
}

bool module_launch(CUfunction kernel, void *task, uint32_t count, uint32_t longest_bytes,
                   CUstream stream, struct error *error)
{
    return cuda_check(cuda.cuLaunchKernel(kernel,
                                          (uint32_t)div_round_up(longest_bytes, KERNEL_CHUNK_BYTES),
                                          count, 1, KERNEL_THREADS, 1, 1, 0, stream, &task, NULL),
                      "cuLaunchKernel", error);
}
