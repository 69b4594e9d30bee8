#include "engines/cufile/files.h"

#include "base/alloc.h"
#include "base/arith.h"
#include "gpu/inventory.h"

#include <stdlib.h>

static void explain_refusal(const struct buffer *buffer, struct error *error)
{
    const CUdevice device = cuda_bound_device();
    char name[96] = "";
    if (!memory_is_on_gpu(buffer->kind) ||
        cuda_device_attribute(device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED, 1)) {
        error_append(error, ", for %s; lower --depth or --bs, or use --register off",
                     format_bytes((double)buffer->size_bytes).text);
        return;
    }
    cuda.cuDeviceGetName(name, sizeof name, device);
    error_append(error, "; " GPU_LACKS_GPUDIRECT "; " GPU_LACKS_GPUDIRECT_FIX, name);
}

static bool register_buffer(struct gds_files *files, struct error *error)
{
    const struct buffer *buffer = files->config->buffer;
    while (files->registered_bytes < buffer->size_bytes) {
        const size_t size_bytes =
            MIN(files->piece_bytes, buffer->size_bytes - files->registered_bytes);
        if (!cufile_check(
                cufile.cuFileBufRegister(buffer->base + files->registered_bytes, size_bytes, 0),
                "cuFileBufRegister", error)) {
            explain_refusal(buffer, error);
            return false;
        }
        files->registered_bytes += size_bytes;
        counter_add(files->config->heartbeat, 1);
    }
    return true;
}

bool gds_files_attach(engine_t *engine, uint32_t file, struct error *error)
{
    struct gds_files *files = engine;
    CUfileDescr_t described = {.type = CU_FILE_HANDLE_TYPE_OPAQUE_FD,
                               .handle.fd = files->config->fds[file]};
    CUfileHandle_t handle = NULL;
    if (!cufile_check(cufile.cuFileHandleRegister(&handle, &described), "cuFileHandleRegister",
                      error))
        return error_classify(error, ERROR_CUFILE_REFUSED);
    files->handles[file] = handle;
    return true;
}

void gds_files_detach(engine_t *engine, uint32_t file)
{
    struct gds_files *files = engine;
    if (files->handles[file])
        cufile.cuFileHandleDeregister(files->handles[file]);
    files->handles[file] = NULL;
}

/* cuFile keeps one host buffer for each registration, and requests in flight that share it get each
 * other's data. So where several can be in flight, each block has a registration of its own. So
 * too in batches, since 1.15 sends an entry that lies far into a registration through POSIX. */
bool gds_files_open(struct gds_files *files, const struct engine_config *config, bool batched,
                    struct error *error)
{
    const size_t piece_bytes =
        config->depth > 1 || batched ? config->block_bytes : config->buffer->size_bytes;
    *files = (struct gds_files){.config = config,
                                .handles = xcalloc(config->fd_count, sizeof(CUfileHandle_t)),
                                .piece_bytes = piece_bytes};
    return engine_attach_open_files(config, files, gds_files_attach, error) &&
           (!config->settings.register_buffers || register_buffer(files, error));
}

void gds_files_close(struct gds_files *files)
{
    for (size_t at = 0; at < files->registered_bytes; at += files->piece_bytes)
        cufile.cuFileBufDeregister(files->config->buffer->base + at);
    for (uint32_t i = 0; i < files->config->fd_count; i++)
        gds_files_detach(files, i);
    free(files->handles);
}
