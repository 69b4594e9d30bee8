/* libnvidia-ml.so.1. Like the real one, it counts in PCI order and ignores CUDA_VISIBLE_DEVICES. */
#include "machine.h"

#include "base/clock.h"

#include <dirent.h>
#include <fcntl.h>
#include <nvml.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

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

enum { PROCESS_LIMIT = 64, HOST_PID_OFFSET = 1 << 22 };
#define PROCESS_BYTES (512 * MIB)

/* The file of a context is locked for as long as its process lives. */
static bool is_alive(DIR *folder, const char *name)
{
    const int fd = openat(dirfd(folder), name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    const bool locked = flock(fd, LOCK_SH | LOCK_NB) != 0;
    close(fd);
    return locked;
}

/* Adds those of a kind in STANDIN_PROCESSES. As in a container, their PIDs are the host's. */
static unsigned add_processes(nvmlDevice_t device, const char *kind, nvmlProcessInfo_t *list,
                              unsigned count)
{
    nvmlProcessInfo_t contexts[PROCESS_LIMIT];
    if (strcmp(kind, "context") != 0 && setting("PROCESSES_COME_LATE", 0) &&
        !add_processes(device, "context", contexts, 0))
        return count;
    const char *path = setting_text("PROCESSES", NULL);
    DIR *folder = path ? opendir(path) : NULL;
    if (!folder)
        return count;
    char start[96];
    const size_t length =
        (size_t)snprintf(start, sizeof start, "%02x.%s.", gpu_of(device)->pci.bus, kind);
    for (const struct dirent *entry; count < PROCESS_LIMIT && (entry = readdir(folder));)
        if (strncmp(entry->d_name, start, length) == 0 &&
            (strcmp(kind, "context") != 0 || is_alive(folder, entry->d_name)))
            list[count++] = (nvmlProcessInfo_t){
                .pid = HOST_PID_OFFSET + (unsigned)strtoul(entry->d_name + length, NULL, 10),
                .usedGpuMemory = PROCESS_BYTES};
    closedir(folder);
    return count;
}

static unsigned count_processes(nvmlDevice_t device, const char *kind)
{
    nvmlProcessInfo_t list[PROCESS_LIMIT];
    return add_processes(device, kind, list, 0);
}

static nvmlReturn_t give_processes(nvmlDevice_t device, const char *const *kinds, unsigned *count,
                                   nvmlProcessInfo_t *infos)
{
    const nvmlReturn_t result = check_sensor();
    if (result != NVML_SUCCESS)
        return result;
    nvmlProcessInfo_t list[PROCESS_LIMIT];
    const unsigned room = *count;
    for (*count = 0; *kinds; kinds++)
        *count = add_processes(device, *kinds, list, *count);
    if (*count > room)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    for (unsigned i = 0; i < *count; i++)
        infos[i] = list[i];
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *infoCount,
                                                     nvmlProcessInfo_t *infos)
{
    return give_processes(device, (const char *[]){"context", "compute", "desktop", NULL},
                          infoCount, infos);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t device, unsigned *infoCount,
                                                      nvmlProcessInfo_t *infos)
{
    return give_processes(device, (const char *[]){"graphics", "desktop", NULL}, infoCount, infos);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization)
{
    static atomic_uint readings;
    const bool busy =
        readings++ < setting("NVML_STALE_READINGS", 0) || count_processes(device, "hidden");
    *utilization = (nvmlUtilization_t){.gpu = busy ? 100 : 3 + index_of(device), .memory = 20};
    return check_sensor();
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    if (memory->version != nvmlMemory_v2)
        breach("nvmlDeviceGetMemoryInfo_v2 needs the version of its struct");
    memory->used = (index_of(device) + 1) * GIB;
    static const char *const kinds[] = {"context", "compute", "graphics", "desktop", "hidden"};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        memory->used += count_processes(device, kinds[i]) * PROCESS_BYTES;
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
