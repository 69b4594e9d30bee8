/* libnvidia-ml.so.1. Like the real one, it counts in PCI order and ignores CUDA_VISIBLE_DEVICES. */
#include "machine.h"

#include "base/clock.h"

#include <nvml.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

static struct fake_gpu gpus[FAKE_GPU_LIMIT];
static unsigned gpu_count;
static atomic_int users;

static void find_gpus(void)
{
    gpu_count = fake_gpus(gpus);
}

static nvmlReturn_t check_open(void)
{
    if (users > 0)
        return NVML_SUCCESS;
    breach("an NVML call outside nvmlInit and nvmlShutdown");
    return NVML_ERROR_UNINITIALIZED;
}

static const struct fake_gpu *gpu_of(nvmlDevice_t device)
{
    return (const struct fake_gpu *)device;
}

static nvmlReturn_t give_text(char *buffer, unsigned size, const char *text)
{
    if ((unsigned)snprintf(buffer, size, "%s", text) < size)
        return check_open();
    breach("%u bytes are too few for NVML's '%s'", size, text);
    return NVML_ERROR_INSUFFICIENT_SIZE;
}

nvmlReturn_t nvmlInit_v2(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_gpus);
    if (setting("NVML_HANG_AT_INIT", 0))
        hang("nvmlInit");
    const nvmlReturn_t result = (nvmlReturn_t)setting("NVML_ERROR", NVML_SUCCESS);
    users += result == NVML_SUCCESS;
    return result;
}

nvmlReturn_t nvmlShutdown(void)
{
    const nvmlReturn_t result = check_open();
    users -= result == NVML_SUCCESS;
    return result;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned length)
{
    return give_text(version, length, setting_text("DRIVER_VERSION", "580.65.06"));
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *deviceCount)
{
    *deviceCount = gpu_count;
    return check_open();
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    if (index >= gpu_count)
        return NVML_ERROR_INVALID_ARGUMENT;
    if (index == setting("NVML_DENIED_GPU", UINT64_MAX))
        return NVML_ERROR_NO_PERMISSION;
    *device = (nvmlDevice_t)&gpus[index];
    return check_open();
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci)
{
    const struct pci_address at = gpu_of(device)->pci;
    *pci = (nvmlPciInfo_t){.domain = at.domain, .bus = at.bus, .device = at.device};
    snprintf(pci->busIdLegacy, sizeof pci->busIdLegacy, "%04X:%02X:%02X.0", at.domain, at.bus,
             at.device);
    snprintf(pci->busId, sizeof pci->busId, "%08X:%02X:%02X.0", at.domain, at.bus, at.device);
    return check_open();
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned length)
{
    return give_text(uuid, length, gpu_of(device)->uuid_text);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length)
{
    (void)device;
    return give_text(name, length, setting_text("GPU_NAME", FAKE_GPU_NAME));
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    (void)device;
    if (setting("NVML_UNSUPPORTED", 0))
        return NVML_ERROR_NOT_SUPPORTED;
    *memory = (nvmlMemory_t){.total = fake_gpu_memory_bytes(), .free = fake_gpu_memory_bytes()};
    return check_open();
}

nvmlReturn_t nvmlDeviceGetBAR1MemoryInfo(nvmlDevice_t device, nvmlBAR1Memory_t *bar1Memory)
{
    (void)device;
    if (setting("NVML_UNSUPPORTED", 0))
        return NVML_ERROR_NOT_SUPPORTED;
    const uint64_t size_bytes = fake_gpu_bar1_bytes();
    *bar1Memory = (nvmlBAR1Memory_t){.bar1Total = size_bytes, .bar1Free = size_bytes};
    return check_open();
}

const char *nvmlErrorString(nvmlReturn_t result)
{
    return result == NVML_ERROR_DRIVER_NOT_LOADED ? "Driver Not Loaded" : "Unknown Error";
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *pciBusId, nvmlDevice_t *device)
{
    struct pci_address pci;
    for (unsigned i = 0; i < gpu_count && pci_parse(pciBusId, &pci); i++)
        if (pci_compare(gpus[i].pci, pci) == 0)
            return nvmlDeviceGetHandleByIndex_v2(i, device);
    return NVML_ERROR_NOT_FOUND;
}

static unsigned index_of(nvmlDevice_t device)
{
    return (unsigned)(gpu_of(device) - gpus);
}

static nvmlReturn_t check_sensor(void)
{
    return setting("NVML_UNSUPPORTED", 0) ? NVML_ERROR_NOT_SUPPORTED : check_open();
}

static unsigned watts_of(nvmlDevice_t device)
{
    return 100 * (index_of(device) + 1);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization)
{
    *utilization = (nvmlUtilization_t){.gpu = 30 + index_of(device), .memory = 20};
    return check_sensor();
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    if (memory->version != nvmlMemory_v2)
        breach("nvmlDeviceGetMemoryInfo_v2 needs the version of its struct");
    memory->used = (index_of(device) + 1) * GIB;
    return check_sensor();
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensorType,
                                      unsigned *temp)
{
    *temp = 40 + index_of(device);
    return sensorType == NVML_TEMPERATURE_GPU ? check_sensor() : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *power)
{
    *power = watts_of(device) * 1000;
    return check_sensor();
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long *energy)
{
    *energy = clock_ns() / (20 * NS_PER_MS) * 20 * watts_of(device);
    return check_sensor();
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *clock)
{
    (void)device;
    *clock = type == NVML_CLOCK_MEM ? 2600 : 1900;
    return check_sensor();
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device,
                                                    unsigned long long *clocksEventReasons)
{
    *clocksEventReasons =
        index_of(device) == setting("NVML_THROTTLED_GPU", 0) ? setting("NVML_CLOCK_REASONS", 0) : 0;
    return check_sensor();
}

nvmlReturn_t nvmlDeviceGetPcieThroughput(nvmlDevice_t device, nvmlPcieUtilCounter_t counter,
                                         unsigned *value)
{
    (void)device;
    if (setting("NVML_HANG", 0))
        hang("nvmlDeviceGetPcieThroughput");
    sleep_us(20000);
    *value = counter == NVML_PCIE_UTIL_RX_BYTES ? 2048 : 1024;
    return check_sensor();
}
