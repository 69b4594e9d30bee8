/* The kinds of buffer that CUDA allocates. */
#include "base/arith.h"
#include "gpu/cuda/driver.h"
#include "gpu/gpu.h"

static bool alloc_vmm(struct buffer *buffer, struct error *error)
{
    const CUmemLocation location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = cuda_bound_device()};
    const CUmemAccessDesc access = {location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = location};
    properties.allocFlags.gpuDirectRDMACapable = 1; /* or nvidia-fs cannot pin it */
    size_t granule_bytes = 0;
    if (!cuda_check(cuda.cuMemGetAllocationGranularity(&granule_bytes, &properties,
                                                       CU_MEM_ALLOC_GRANULARITY_MINIMUM),
                    "cuMemGetAllocationGranularity", error))
        return false;
    const size_t size = buffer->size_bytes = round_up(buffer->size_bytes, granule_bytes);
    CUmemGenericAllocationHandle handle = 0;
    if (cuda.cuMemCreate(&handle, size, &properties, 0) != CUDA_SUCCESS) {
        properties.allocFlags.gpuDirectRDMACapable = 0; /* GPUs without GPUDirect refuse it */
        if (!cuda_check(cuda.cuMemCreate(&handle, size, &properties, 0), "cuMemCreate", error))
            return false;
    }
    CUdeviceptr address = 0;
    const bool ok =
        cuda_check(cuda.cuMemAddressReserve(&address, size, 0, 0, 0), "cuMemAddressReserve",
                   error) &&
        cuda_check(cuda.cuMemMap(address, size, 0, handle, 0), "cuMemMap", error) &&
        cuda_check(cuda.cuMemSetAccess(address, size, &access, 1), "cuMemSetAccess", error);
    cuda.cuMemRelease(handle); /* the mapping keeps the memory */
    buffer->base = ok ? cuda_pointer(address) : NULL;
    return ok;
}

bool gpu_buffer_alloc(struct buffer *buffer, struct error *error)
{
    if (buffer->kind == MEMORY_VMM)
        return alloc_vmm(buffer, error);
    if (buffer->kind == MEMORY_PINNED)
        return cuda_check(cuda.cuMemHostAlloc((void **)&buffer->base, buffer->size_bytes, 0),
                          "allocating pinned memory", error);
    /* Small allocations are packed, and nvidia-fs pins whole GPU pages of 64 KiB. */
    buffer->size_bytes = round_up(buffer->size_bytes, 64 * KIB);
    CUdeviceptr address = 0;
    const CUresult result = cuda.cuMemAlloc(&address, buffer->size_bytes);
    buffer->base = cuda_pointer(address);
    return cuda_check(result, "allocating GPU memory", error);
}

void gpu_buffer_free(struct buffer *buffer)
{
    if (buffer->kind == MEMORY_PINNED) {
        cuda.cuMemFreeHost(buffer->base);
    } else if (buffer->kind == MEMORY_VMM) {
        cuda.cuMemUnmap(cuda_address(buffer->base), buffer->size_bytes);
        cuda.cuMemAddressFree(cuda_address(buffer->base), buffer->size_bytes);
    } else {
        cuda.cuMemFree(cuda_address(buffer->base));
    }
}

bool gpu_read(void *to, void *from, size_t size_bytes, struct error *error)
{
    return cuda_check(cuda.cuMemcpyDtoHAsync(to, cuda_address(from), size_bytes, NULL),
                      "reading GPU memory", error) &&
           cuda_check(cuda.cuStreamSynchronize(NULL), "waiting for the GPU", error);
}
