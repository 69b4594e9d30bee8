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

struct sensor_reading {
    double values[SENSORS]; /* NaN for what this GPU does not tell */
    bool throttles_known;
    bool throttles[THROTTLES];
};

bool sensors_start(struct error *error);
/* Fills in the GPUs and the driver's version. False if there is no NVML. */
bool sensors_list(struct gpu_inventory *inventory);
/* Takes 40 ms or more. */
struct sensor_reading sensors_read(struct pci_address gpu);
/* Since the driver was loaded, or NaN. */
double sensors_joules(struct pci_address gpu);
