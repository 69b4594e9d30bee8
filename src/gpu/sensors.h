/* What NVML tells of a working GPU. None of it starts CUDA. Any call may be slow or never return,
 * and all must come from one thread. */
#pragma once

#include "gpu/inventory.h"

enum sensor {
    SENSOR_BUSY,        /* the share of the time that a kernel ran */
    SENSOR_MEMORY_BUSY, /* the share of the time that memory was read or written */
    SENSOR_MEMORY_BYTES,
    SENSOR_BAR1_BYTES,
    SENSOR_CELSIUS,
    SENSOR_WATTS,
    SENSOR_SM_MHZ,
    SENSOR_MEMORY_MHZ,
    SENSOR_PCIE_RX, /* bytes a second into the GPU, over 20 ms */
    SENSOR_PCIE_TX,
    SENSORS,
};

/* What holds the clocks down against the user's will: idling and chosen clocks do not count. */
enum throttle { THROTTLE_POWER, THROTTLE_THERMAL, THROTTLE_HARDWARE, THROTTLES };

/* Who is on a GPU. In a container NVML may give the host's PIDs, or leave out the processes of
 * other containers, so they are counted and never matched with gpuio's own. */
struct gpu_users {
    uint32_t processes;    /* that compute and draw nothing; 0 if NVML does not tell */
    double unlisted_bytes; /* of memory in use that no listed process accounts for; or NaN */
};

struct sensor_reading {
    double values[SENSORS]; /* NaN for what this GPU does not tell */
    bool throttles_known;
    bool throttles[THROTTLES];
    struct gpu_users users;
};

bool sensors_start(struct error *error);
/* Fills in the GPUs and the driver's version. False if there is no NVML. */
bool sensors_list(struct gpu_inventory *inventory);
/* Takes 40 ms or more. */
struct sensor_reading sensors_read(struct pci_address gpu);
struct gpu_users sensors_users(struct pci_address gpu);
/* SENSOR_BUSY alone. NVML's figure is for a period of up to a second that has already ended. */
double sensors_busy(struct pci_address gpu);
/* Since the driver was loaded, or NaN. */
double sensors_joules(struct pci_address gpu);
