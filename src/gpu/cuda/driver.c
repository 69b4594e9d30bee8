#include "gpu/cuda/driver.h"

#include "base/alloc.h"
#include "gpu/gpu.h"

struct cuda_functions cuda;
static _Thread_local CUdevice bound_device;

bool cuda_check(CUresult result, const char *operation, struct error *error)
{
    if (result == CUDA_SUCCESS)
        return true;
    const char *text = NULL;
    cuda.cuGetErrorString(result, &text);
    error_set(error, STATUS_FAILED, "%s: %s (CUDA error %d)", operation, text ? text : "unknown",
              result);
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        error_append(error, "; lower --depth, --bs or --threads, or free the GPU");
    return false;
}

bool gpu_start(struct error *error)
{
#define SYMBOL(name) LIBRARY_SYMBOL(cuda, name)
    const struct library_symbol symbols[] = {CUDA_FUNCTIONS(SYMBOL)};
    if (!library_load("libcuda.so.1", symbols, COUNT_OF(symbols), error)) {
        error_prefix(error, "no usable NVIDIA driver");
        return error_add_remedy(error, "install one, or start the container with --gpus");
    }
    if (cuda_check(cuda.cuInit(0), "cuInit", error))
        return true;
    error->status = STATUS_UNAVAILABLE;
    error_prefix(error, "no usable GPU");
    return error_add_remedy(error, "see what nvidia-smi and CUDA_VISIBLE_DEVICES say");
}

bool cuda_device_address(CUdevice device, struct pci_address *pci)
{
    char text[32] = "";
    return cuda.cuDeviceGetPCIBusId(text, sizeof text, device) == CUDA_SUCCESS &&
           pci_parse(text, pci);
}

int cuda_device_attribute(CUdevice device, CUdevice_attribute attribute, int otherwise)
{
    int value = 0;
    return cuda.cuDeviceGetAttribute(&value, attribute, device) == CUDA_SUCCESS ? value : otherwise;
}

bool gpu_bind(struct pci_address pci, struct error *error)
{
    int count = 0;
    cuda.cuDeviceGetCount(&count);
    for (int i = 0; i < count; i++) {
        struct pci_address found;
        CUcontext context = NULL;
        if (cuda.cuDeviceGet(&bound_device, i) == CUDA_SUCCESS &&
            cuda_device_address(bound_device, &found) && pci_compare(found, pci) == 0)
            return cuda_check(cuda.cuDevicePrimaryCtxRetain(&context, bound_device),
                              "making a context", error) &&
                   cuda_check(cuda.cuCtxSetCurrent(context), "cuCtxSetCurrent", error);
    }
    return fail(error, STATUS_FAILED, "CUDA no longer offers the GPU at %s", pci_format(pci).text);
}

CUdevice cuda_bound_device(void)
{
    return bound_device;
}
