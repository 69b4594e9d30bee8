/* The rest of the driver's API that the real libcufile, 1.7 to 1.17, refuses to open without. It is
 * enough for synchronous calls and batches. Its streams need kernels of its own. */
#include "cuda_inside.h"

/* NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter): the prototypes are cuda.h's
 */
#pragma GCC diagnostic ignored "-Wunused-parameter"

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    const struct place place = standin_locate(as_pointer(ptr), 1, __func__);
    CUdeviceptr start = 0;
    size_t size_bytes = 0;
    if (cuMemGetAddressRange(&start, &size_bytes, ptr) != CUDA_SUCCESS)
        return CUDA_ERROR_INVALID_VALUE;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        *(CUcontext *)data = place.context;
        return place.context ? CUDA_SUCCESS : cuCtxGetCurrent(data);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(unsigned *)data = place.context ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
        return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        *(int *)data = place.context ? place.context->ordinal : 0;
        return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        *(bool *)data = false;
        return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID: /* libcufile keeps 32 bits of it */
        *(unsigned long long *)data = start >> 12 & INT32_MAX;
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

/* Unlike the call for one attribute, it succeeds for any address. */
CUresult cuPointerGetAttributes(unsigned numAttributes, CUpointer_attribute *attributes,
                                void **data, CUdeviceptr ptr)
{
    for (unsigned i = 0; i < numAttributes; i++)
        cuPointerGetAttribute(data[i], attributes[i], ptr);
    return CUDA_SUCCESS;
}

CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    return CUDA_SUCCESS;
}

CUresult cuMemcpy(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount)
{
    uint8_t *to = standin_locate(as_pointer(dst), ByteCount, __func__).bytes;
    const uint8_t *from = standin_locate(as_pointer(src), ByteCount, __func__).bytes;
    return to && from ? transfer(to, from, ByteCount, FATE_DONE) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemcpyDtoH(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount)
{
    return cuMemcpy((uintptr_t)dstHost, srcDevice, ByteCount);
}

CUresult cuMemcpyHtoD(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount)
{
    return cuMemcpy(dstDevice, (uintptr_t)srcHost, ByteCount);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice,
                           CUcontext srcContext, size_t ByteCount, CUstream hStream)
{
    return cuMemcpy(dstDevice, srcDevice, ByteCount);
}

CUresult cuMemcpyPeer(CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice,
                      CUcontext srcContext, size_t ByteCount)
{
    return cuMemcpy(dstDevice, srcDevice, ByteCount);
}

CUresult cuMemsetD8(CUdeviceptr dstDevice, unsigned char uc, size_t N)
{
    const CUresult result = cuMemsetD8Async(dstDevice, uc, N, NULL);
    return result == CUDA_SUCCESS ? cuStreamSynchronize(NULL) : result;
}

CUresult cuMemAllocHost(void **pp, size_t bytesize)
{
    return cuMemHostAlloc(pp, bytesize, 0);
}

enum { STACK_DEPTH = 16 };
static _Thread_local CUcontext stack[STACK_DEPTH];
static _Thread_local unsigned stacked;

CUresult cuCtxPushCurrent(CUcontext ctx)
{
    cuCtxGetCurrent(&stack[stacked++ % STACK_DEPTH]);
    return cuCtxSetCurrent(ctx);
}

CUresult cuCtxPopCurrent(CUcontext *pctx)
{
    if (pctx)
        cuCtxGetCurrent(pctx);
    return cuCtxSetCurrent(stacked ? stack[--stacked % STACK_DEPTH] : NULL);
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    CUcontext context = NULL;
    cuCtxGetCurrent(&context);
    *device = context ? context->ordinal : 0;
    return context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxGetStreamPriorityRange(int *leastPriority, int *greatestPriority)
{
    *leastPriority = *greatestPriority = 0;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreateWithPriority(CUstream *phStream, unsigned flags, int priority)
{
    return cuStreamCreate(phStream, flags);
}

CUresult cuDeviceCanAccessPeer(int *canAccessPeer, CUdevice dev, CUdevice peerDev)
{
    *canAccessPeer = 0;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev)
{
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **pStr)
{
    *pStr = "CUDA_ERROR";
    return CUDA_SUCCESS;
}
/* NOLINTEND(misc-unused-parameters,readability-non-const-parameter) */

/* Under the symbol's own name, which cuda.h may declare with other parameters or not at all. */
#define UNSUPPORTED(symbol)                                                                        \
    CUresult unsupported_##symbol(void) __asm__(#symbol);                                          \
    CUresult unsupported_##symbol(void)                                                            \
    {                                                                                              \
        return CUDA_ERROR_NOT_SUPPORTED;                                                           \
    }

UNSUPPORTED(cuCtxCreate)
UNSUPPORTED(cuCtxCreate_v2)
UNSUPPORTED(cuCtxDestroy_v2)
UNSUPPORTED(cuCtxEnablePeerAccess)
UNSUPPORTED(cuGetExportTable)
UNSUPPORTED(cuIpcCloseMemHandle)
UNSUPPORTED(cuIpcGetEventHandle)
UNSUPPORTED(cuIpcGetMemHandle)
UNSUPPORTED(cuIpcOpenEventHandle)
UNSUPPORTED(cuIpcOpenMemHandle_v2)
UNSUPPORTED(cuLaunchHostFunc)
UNSUPPORTED(cuMemAlloc)
UNSUPPORTED(cuMemAllocManaged)
UNSUPPORTED(cuMemGetHandleForAddressRange)
UNSUPPORTED(cuStreamWaitEvent)
UNSUPPORTED(cuStreamWaitValue32)
UNSUPPORTED(cuStreamWaitValue32_v2)
UNSUPPORTED(cuStreamWriteValue32)
UNSUPPORTED(cuStreamWriteValue32_v2)
