/* Start-up, devices and contexts. */
#include "cuda_inside.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

static struct CUctx_st contexts[FAKE_GPU_LIMIT];
static int visible_count;
static CUresult init_result;
static atomic_bool initialised;
static _Thread_local CUcontext current;

static void show_gpu(const struct fake_gpu *gpu)
{
    contexts[visible_count].gpu = *gpu;
    contexts[visible_count].ordinal = visible_count;
    visible_count++;
}

/* `name` is an index or the start of a UUID. */
static const struct fake_gpu *find_gpu(const struct fake_gpu *gpus, unsigned count,
                                       const char *name)
{
    char *end;
    const unsigned long index = strtoul(name, &end, 10);
    if (end != name)
        return index < count ? &gpus[index] : NULL;
    for (unsigned i = 0; i < count && strlen(name) > strlen("GPU-"); i++)
        if (strncmp(gpus[i].uuid_text, name, strlen(name)) == 0)
            return &gpus[i];
    return NULL;
}

/* CUDA's "fastest first" is here the reverse of PCI order, so that a mix-up of the two shows. */
static unsigned gpus_in_cuda_order(struct fake_gpu gpus[FAKE_GPU_LIMIT])
{
    struct fake_gpu by_pci[FAKE_GPU_LIMIT];
    const unsigned count = fake_gpus(by_pci);
    const char *order = getenv("CUDA_DEVICE_ORDER");
    const bool keep = order && strcmp(order, "PCI_BUS_ID") == 0;
    for (unsigned i = 0; i < count; i++)
        gpus[i] = by_pci[keep ? i : count - 1 - i];
    return count;
}

static void show_visible_gpus(void)
{
    struct fake_gpu gpus[FAKE_GPU_LIMIT];
    const unsigned count = gpus_in_cuda_order(gpus);
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (!visible) {
        for (unsigned i = 0; i < count; i++)
            show_gpu(&gpus[i]);
        return;
    }
    char list[FAKE_GPU_LIMIT * UUID_TEXT_BYTES];
    snprintf(list, sizeof list, "%s", visible);
    for (char *rest = list; rest && visible_count < FAKE_GPU_LIMIT;) {
        const struct fake_gpu *gpu = find_gpu(gpus, count, strsep(&rest, ","));
        if (!gpu)
            return;
        show_gpu(gpu);
    }
}

static void forget_in_child(void)
{
    initialised = false;
    init_result = CUDA_ERROR_NOT_INITIALIZED;
    current = NULL;
}

static void initialise(void)
{
    if (setting("HANG_AT_INIT", 0))
        hang("cuInit");
    show_visible_gpus();
    init_result =
        (CUresult)setting("INIT_ERROR", visible_count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE);
    if (init_result != CUDA_SUCCESS)
        return;
    pthread_atfork(NULL, NULL, forget_in_child);
    streams_start();
    initialised = true;
}

static bool check_initialised(const char *call)
{
    if (!initialised)
        breach("%s without a successful cuInit in this process", call);
    return initialised;
}

CUcontext context_of_device(CUdevice device, const char *call)
{
    if (!check_initialised(call))
        return NULL;
    if (device >= 0 && device < visible_count)
        return &contexts[device];
    breach("%s on device %d of %d", call, device, visible_count);
    return NULL;
}

CUcontext standin_current_context(const char *call)
{
    if (!current)
        breach("%s on a thread with no current context", call);
    return current;
}

CUresult cuInit(unsigned Flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialise);
    return Flags ? CUDA_ERROR_INVALID_VALUE : init_result;
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    *driverVersion = 13000;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **pStr)
{
    static const struct {
        CUresult error;
        const char *text;
    } texts[] = {
        {CUDA_SUCCESS, "no error"},
        {CUDA_ERROR_INVALID_VALUE, "invalid argument"},
        {CUDA_ERROR_OUT_OF_MEMORY, "out of memory"},
        {CUDA_ERROR_NOT_INITIALIZED, "initialization error"},
        {CUDA_ERROR_NO_DEVICE, "no CUDA-capable device is detected"},
        {CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal"},
        {CUDA_ERROR_INVALID_CONTEXT, "invalid device context"},
        {CUDA_ERROR_ECC_UNCORRECTABLE, "uncorrectable ECC error encountered"},
        {CUDA_ERROR_INVALID_PTX, "a PTX JIT compilation failed"},
        {CUDA_ERROR_JIT_COMPILER_NOT_FOUND, "PTX JIT compiler library not found"},
        {CUDA_ERROR_INVALID_HANDLE, "invalid resource handle"},
        {CUDA_ERROR_NOT_FOUND, "named symbol not found"},
        {CUDA_ERROR_NOT_READY, "device not ready"},
        {CUDA_ERROR_ILLEGAL_ADDRESS, "an illegal memory access was encountered"},
        {CUDA_ERROR_SYSTEM_DRIVER_MISMATCH,
         "system has unsupported display driver / cuda driver combination"},
    };
    *pStr = NULL;
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        if (texts[i].error == error)
            *pStr = texts[i].text;
    return *pStr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int *count)
{
    *count = visible_count;
    return check_initialised(__func__) ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = ordinal;
    return context_of_device(ordinal, __func__) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    snprintf(name, (size_t)len, "%s", setting_text("GPU_NAME", FAKE_GPU_NAME));
    return context_of_device(dev, __func__) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

static int attribute_of(CUcontext context, CUdevice_attribute attribute)
{
    const bool geforce = strstr(setting_text("GPU_NAME", ""), "GeForce");
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID:
        return (int)context->gpu.pci.domain;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
        return context->gpu.pci.bus;
    case CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID:
        return context->gpu.pci.device;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return (int)setting("COMPUTE_MAJOR", 9);
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED:
        return !geforce;
    case CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED:
        return (int)setting("DMABUF", 0);
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE:
        return (int)(setting("L2_MIB", 4) << 20);
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        return 4;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
        return 2048;
    case CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES:
        return (int)setting("COHERENT", 0);
    default:
        return 0;
    }
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    CUcontext context = context_of_device(dev, __func__);
    if (!context)
        return CUDA_ERROR_INVALID_DEVICE;
    *pi = attribute_of(context, attrib);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev)
{
    *bytes = fake_gpu_memory_bytes();
    return context_of_device(dev, __func__) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev)
{
    CUcontext context = context_of_device(dev, __func__);
    if (!context)
        return CUDA_ERROR_INVALID_DEVICE;
    memcpy(uuid->bytes, context->gpu.uuid, UUID_BYTES);
    if (setting("MIG", 0))
        uuid->bytes[0] ^= 1;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *pciBusId, int len, CUdevice dev)
{
    CUcontext context = context_of_device(dev, __func__);
    if (!context)
        return CUDA_ERROR_INVALID_DEVICE;
    const struct pci_address at = context->gpu.pci;
    snprintf(pciBusId, (size_t)len, "%04X:%02X:%02X.0", at.domain, at.bus, at.device);
    return CUDA_SUCCESS;
}

static void log_context(CUcontext context)
{
    const char *path = setting_text("CONTEXT_LOG", NULL);
    FILE *log = path ? fopen(path, "ae") : NULL;
    if (!log)
        return;
    fprintf(log, "%s %s\n", pci_format(context->gpu.pci).text, context->gpu.uuid_text);
    fclose(log);
}

/* For the stand-in NVML. The lock on the file lasts as long as this process. */
static void list_process(CUcontext context)
{
    const char *folder = setting_text("PROCESSES", NULL);
    if (!folder)
        return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%02x.context.%d", folder, context->gpu.pci.bus, getpid());
    const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || flock(fd, LOCK_EX) != 0)
        breach("STANDIN_PROCESSES must be a folder to write in");
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    *pctx = context_of_device(dev, __func__);
    if (!*pctx)
        return CUDA_ERROR_INVALID_DEVICE;
    if (!atomic_exchange(&(*pctx)->retained, true)) {
        log_context(*pctx);
        list_process(*pctx);
    }
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    *pctx = current;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx)
{
    if (!check_initialised(__func__))
        return CUDA_ERROR_NOT_INITIALIZED;
    current = ctx;
    return CUDA_SUCCESS;
}
