/* Takes the place of gpu/cuda in a build without the CUDA Toolkit. */
#include "gpu/gds.h"
#include "gpu/gpu.h"
#include "gpu/load.h"
#include "gpu/sensors.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter): the prototypes are shared */

bool gpu_start(struct error *error)
{
    error_set(error, STATUS_UNAVAILABLE, "this gpuio was built without the CUDA Toolkit");
    return error_add_remedy(error, "run scripts/setup and build again");
}

void gpu_inventory_take(struct gpu_inventory *inventory)
{
    gpu_start(&inventory->cuda_problem);
    inventory->cuda_problem.kind = ERROR_NO_CUDA;
    inventory->cufile_problem = inventory->cuda_problem;
}

const char *gds_error_text(int64_t code)
{
    return NULL;
}

/* clang-format off */
bool gpu_bind(struct pci_address pci, struct error *error) { return gpu_start(error); }
bool gpu_buffer_alloc(struct buffer *buffer, struct error *error) { return gpu_start(error); }
void gpu_buffer_free(struct buffer *buffer) {}
bool gpu_read(void *to, void *from, size_t size_bytes, struct error *error) { return gpu_start(error); }
struct gpu_pattern *gpu_pattern_open(const struct buffer *buffer, uint32_t span_limit,
                                     uint32_t block_bytes, struct error *error) { gpu_start(error); return NULL; }
bool gpu_pattern_fill(struct gpu_pattern *kernels, const struct pattern_span *spans, uint32_t count,
                      struct error *error) { return gpu_start(error); }
bool gpu_pattern_await_fill(struct gpu_pattern *kernels, struct error *error) { return gpu_start(error); }
bool gpu_pattern_check(struct gpu_pattern *kernels, const struct pattern_span *spans,
                       uint32_t count, struct error *error) { return gpu_start(error); }
bool gpu_pattern_await_check(struct gpu_pattern *kernels, gpu_pattern_judge_t *judge, void *context,
                             struct error *error) { return gpu_start(error); }
void gpu_pattern_close(struct gpu_pattern *kernels) {}
struct gpu_load *gpu_load_open(enum gpu_load_kind kind, uint64_t buffer_bytes,
                               struct error *error) { gpu_start(error); return NULL; }
uint32_t gpu_load_wave_blocks(void) { return 0; }
uint64_t gpu_load_block_work(const struct gpu_load *load) { return 0; }
bool gpu_load_launch(struct gpu_load *load, uint32_t blocks, struct error *error) { return gpu_start(error); }
bool gpu_load_await(struct gpu_load *load, uint64_t *elapsed_ns, struct error *error) { return gpu_start(error); }
bool gpu_load_is_drained(const struct gpu_load *load) { return true; }
void gpu_load_close(struct gpu_load *load) {}
bool gds_start(bool keep_counters, struct error *error) { return gpu_start(error); }
bool gds_count_paths(uint64_t counts[PATH_COUNTS], struct error *error) { return gpu_start(error); }
char *gds_settings(void) { return NULL; }
void gds_stop(void) {}
bool sensors_start(struct error *error) { return gpu_start(error); }
bool sensors_list(struct gpu_inventory *inventory) { return false; }
struct sensor_reading sensors_read(struct pci_address gpu) { return (struct sensor_reading){0}; }
struct gpu_users sensors_users(struct pci_address gpu) { return (struct gpu_users){0}; }
double sensors_busy(struct pci_address gpu) { return 0; }
double sensors_joules(struct pci_address gpu) { return 0; }
/* clang-format on */

/* NOLINTEND(misc-unused-parameters,readability-non-const-parameter) */
