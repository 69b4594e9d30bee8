/* Joins NVML's GPUs, which are nvidia-smi's, with CUDA's, by PCI address. */
#include "gpu/inventory.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "gpu/cuda/cufile_library.h"
#include "gpu/gpu.h"
#include "gpu/sensors.h"

#include <dlfcn.h>
#include <nvml.h>
#include <stdio.h>
#include <string.h>

/* clang-format off */
#define NVML_FUNCTIONS(X)                                                                          \
    X(nvmlInit_v2) X(nvmlShutdown) X(nvmlSystemGetDriverVersion) X(nvmlDeviceGetCount_v2)          \
    X(nvmlDeviceGetHandleByIndex_v2) X(nvmlDeviceGetPciInfo_v3) X(nvmlDeviceGetUUID)               \
    X(nvmlDeviceGetName) X(nvmlDeviceGetMemoryInfo) X(nvmlDeviceGetBAR1MemoryInfo)
/* clang-format on */

static struct {
    NVML_FUNCTIONS(LIBRARY_FIELD)
} nvml;

static bool describe_by_nvml(uint32_t index, struct gpu_info *gpu)
{
    nvmlDevice_t device = NULL;
    nvmlPciInfo_t pci;
    if (nvml.nvmlDeviceGetHandleByIndex_v2(index, &device) != NVML_SUCCESS ||
        nvml.nvmlDeviceGetPciInfo_v3(device, &pci) != NVML_SUCCESS ||
        !pci_parse(pci.busId, &gpu->pci))
        return false;
    gpu->index = index;
    nvml.nvmlDeviceGetUUID(device, gpu->uuid, sizeof gpu->uuid);
    nvml.nvmlDeviceGetName(device, gpu->name, sizeof gpu->name);
    nvmlMemory_t memory;
    if (nvml.nvmlDeviceGetMemoryInfo(device, &memory) == NVML_SUCCESS)
        gpu->memory_bytes = memory.total, gpu->free_bytes = memory.free;
    nvmlBAR1Memory_t bar1;
    if (nvml.nvmlDeviceGetBAR1MemoryInfo(device, &bar1) == NVML_SUCCESS)
        gpu->bar1_bytes = bar1.bar1Total, gpu->bar1_free_bytes = bar1.bar1Free;
    return true;
}

bool sensors_list(struct gpu_inventory *inventory)
{
#define SYMBOL(name) LIBRARY_SYMBOL(nvml, name)
    const struct library_symbol symbols[] = {NVML_FUNCTIONS(SYMBOL)};
    struct error unused;
    if (!library_load("libnvidia-ml.so.1", symbols, COUNT_OF(symbols), &unused) ||
        nvml.nvmlInit_v2() != NVML_SUCCESS)
        return false;
    nvml.nvmlSystemGetDriverVersion(inventory->driver_version, sizeof inventory->driver_version);
    unsigned count = 0;
    nvml.nvmlDeviceGetCount_v2(&count);
    for (uint32_t index = 0; index < count && inventory->count < GPU_LIMIT; index++)
        inventory->count += describe_by_nvml(index, &inventory->gpus[inventory->count]);
    return true;
}

static void describe_abilities(CUdevice device, struct gpu_info *gpu)
{
    gpu->compute_major =
        (uint32_t)cuda_device_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0);
    gpu->lacks_gpudirect =
        !cuda_device_attribute(device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED, 1);
    gpu->has_dmabuf = cuda_device_attribute(device, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED, 0);
    gpu->is_coherent = cuda_device_attribute(
        device, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES, 0);
    gpu->l2_bytes = (uint64_t)cuda_device_attribute(device, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 0);
}

static void add_cuda_device(struct gpu_inventory *inventory, CUdevice device, uint32_t ordinal)
{
    struct pci_address pci;
    if (!cuda_device_address(device, &pci))
        return;
    struct gpu_info *gpu = inventory->gpus;
    while (gpu < inventory->gpus + inventory->count && pci_compare(gpu->pci, pci) != 0)
        gpu++;
    if (gpu == inventory->gpus + GPU_LIMIT || gpu->visible)
        return;
    CUuuid id = {0};
    cuda.cuDeviceGetUuid_v2(&id, device);
    char uuid[sizeof gpu->uuid] = "GPU";
    for (size_t i = 0; i < sizeof id.bytes; i++)
        snprintf(uuid + strlen(uuid), 4, "%s%02x",
                 i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-" : "", (uint8_t)id.bytes[i]);
    memcpy(gpu->cuda_uuid, uuid, sizeof uuid);
    gpu->visible = true;
    gpu->cuda_ordinal = ordinal;
    describe_abilities(device, gpu);
    gpu->whole = strcmp(gpu->uuid, uuid) == 0;
    if (gpu == inventory->gpus + inventory->count) { /* NVML does not know it */
        gpu->index = inventory->count++;
        gpu->pci = pci;
        memcpy(gpu->uuid, uuid, sizeof uuid);
        cuda.cuDeviceGetName(gpu->name, sizeof gpu->name, device);
    }
    size_t memory_bytes = 0;
    if (!gpu->whole && cuda.cuDeviceTotalMem(&memory_bytes, device) == CUDA_SUCCESS)
        gpu->memory_bytes = memory_bytes, gpu->free_bytes = 0;
}

static void list_by_cuda(struct gpu_inventory *inventory)
{
    if (!gpu_start(&inventory->cuda_problem)) {
        const CUresult cause = cuda.cuInit ? cuda.cuInit(0) : CUDA_ERROR_NO_DEVICE;
        inventory->driver_is_broken =
            cause != CUDA_ERROR_NO_DEVICE && cause != CUDA_ERROR_STUB_LIBRARY;
        return;
    }
    cuda.cuDriverGetVersion(&inventory->cuda_version);
    int count = 0;
    cuda.cuDeviceGetCount(&count);
    CUdevice device = 0;
    for (int i = 0; i < count && cuda.cuDeviceGet(&device, i) == CUDA_SUCCESS; i++)
        add_cuda_device(inventory, device, (uint32_t)i);
    if (count == 0) {
        error_set(&inventory->cuda_problem, STATUS_UNAVAILABLE, "CUDA sees no GPU");
        error_add_remedy(&inventory->cuda_problem,
                         "see what nvidia-smi and CUDA_VISIBLE_DEVICES say");
    }
}

/* A desktop keeps a GPU less busy than this. */
static const double BUSY_SHARE = 0.2;
/* Longer than NVML's longest period, so that the kernels of a command that has just ended are
 * forgotten. */
#define BUSY_FOR_NS (1200 * NS_PER_MS)
#define BUSY_POLL_NS (50 * NS_PER_MS)

/* Not on a MIG instance: NVML's answers are for the whole GPU, whose other instances take none of
 * this one's cores. */
static void find_users(struct gpu_inventory *inventory)
{
    struct gpu_info *const end = inventory->gpus + inventory->count;
    for (struct gpu_info *gpu = inventory->gpus; gpu < end; gpu++) {
        if (!gpu->whole)
            continue;
        const struct gpu_users users = sensors_users(gpu->pci);
        gpu->other_processes = users.processes;
        gpu->unlisted_bytes = users.unlisted_bytes;
        gpu->was_busy = users.processes == 0;
    }
    const struct timespec nap = to_timespec(BUSY_POLL_NS);
    for (const uint64_t end_ns = clock_ns() + BUSY_FOR_NS;; nanosleep(&nap, NULL)) {
        const bool is_last = ns_until(end_ns) == 0;
        bool any_busy = false;
        for (struct gpu_info *gpu = inventory->gpus; gpu < end; gpu++) {
            gpu->was_busy = gpu->was_busy && sensors_busy(gpu->pci) >= BUSY_SHARE;
            any_busy |= gpu->was_busy;
        }
        if (is_last || !any_busy)
            return;
    }
}

void gpu_inventory_take(struct gpu_inventory *inventory)
{
    const bool has_nvml = sensors_list(inventory);
    list_by_cuda(inventory);
    struct error unused;
    if (has_nvml && sensors_start(&unused)) {
        find_users(inventory);
        nvml.nvmlShutdown(); /* NVML counts its starts */
    }
    if (has_nvml)
        nvml.nvmlShutdown();
    if (!cufile_load(&inventory->cufile_problem))
        return;
    inventory->cufile_version = cufile.version;
    Dl_info library;
    if (dladdr((void *)cufile.cuFileRead, &library))
        snprintf(inventory->cufile_path, sizeof inventory->cufile_path, "%s", library.dli_fname);
}
