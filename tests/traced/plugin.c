/* A plug-in that is linked to libcufile, as PyTorch's is. The size of each request tells it apart.
 */
#include <cuda.h>
#include <cufile.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/ioctl.h>

enum { KIB = 1024, BUFFER_BYTES = 1024 * KIB, MAPPING_BYTES = BUFFER_BYTES / 2, BATCH = 8 };

static CUfileHandle_t file;
static void *device;
static int ordinal = 1, questions;

bool use_cufile(void);

/* The stand-in libcuda lacks it. `device` is said to be on the GPU `ordinal`. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the prototype is cuda.h's */
CUresult cuPointerGetAttributes(unsigned numAttributes, CUpointer_attribute *attributes,
                                void **data, CUdeviceptr ptr)
{
    for (unsigned i = 0; i < numAttributes && getenv("BEFORE_CUDA_11_7"); i++)
        if (attributes[i] >= CU_POINTER_ATTRIBUTE_MAPPING_SIZE)
            return CUDA_ERROR_INVALID_VALUE;
    for (unsigned i = 0; i < numAttributes && ptr - (CUdeviceptr)device < BUFFER_BYTES; i++) {
        if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
            *(CUmemorytype *)data[i] = CU_MEMORYTYPE_DEVICE;
        if (attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
            *(int *)data[i] = ordinal;
        if (attributes[i] == CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR)
            *(void **)data[i] =
                (char *)device + (ptr - (CUdeviceptr)device) / MAPPING_BYTES * MAPPING_BYTES;
        if (attributes[i] == CU_POINTER_ATTRIBUTE_MAPPING_SIZE)
            *(size_t *)data[i] = MAPPING_BYTES;
    }
    questions++;
    return CUDA_SUCCESS;
}

static bool set_up(void)
{
    CUcontext context;
    CUfileDescr_t description = {CU_FILE_HANDLE_TYPE_OPAQUE_FD, {.fd = open("data", O_RDWR)}, NULL};
    return !cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 1) && !cuCtxSetCurrent(context) &&
           !cuMemAlloc((CUdeviceptr *)&device, BUFFER_BYTES) && !cuFileDriverOpen().err &&
           !cuFileHandleRegister(&file, &description).err;
}

/* The test makes the first transfer fail. */
static bool synchronous(void)
{
    static _Alignas(4096) char host[KIB];
    return cuFileRead(file, device, KIB, 0, 0) == -1 && errno == EIO &&
           cuFileRead(file, host, KIB, KIB, 0) == KIB &&
           !cuFileBufRegister(device, BUFFER_BYTES, 0).err &&
           cuFileRead(file, device, 2 * KIB, 4 * KIB, 1) == 2 * KIB &&
           cuFileWrite(file, device, 3 * KIB, 8 * KIB, 0) == 3 * KIB;
}

static bool in_batch(bool with_cookies)
{
    CUfileBatchHandle_t batch;
    CUfileIOParams_t entries[BATCH];
    CUfileIOEvents_t events[BATCH];
    for (int i = 0; i < BATCH; i++)
        entries[i] = (CUfileIOParams_t){CUFILE_BATCH,
                                        {{device, i * 64 * KIB, 0, (size_t)(i + 1) * 4 * KIB}},
                                        file,
                                        i % 2 ? CUFILE_WRITE : CUFILE_READ,
                                        with_cookies ? &entries[i] : NULL};
    if (cuFileBatchIOSetUp(&batch, BATCH).err || cuFileBatchIOSubmit(batch, BATCH, entries, 0).err)
        return false;
    for (unsigned left = BATCH, count; left; left -= count) {
        count = left;
        if (cuFileBatchIOGetStatus(batch, 1, &count, events, NULL).err)
            return false;
    }
    const bool ok = !cuFileBatchIOSubmit(batch, 1, entries, 0).err &&
                    (!with_cookies || !cuFileBatchIOCancel(batch).err);
    cuFileBatchIODestroy(batch);
    return ok;
}

static bool on_stream(void)
{
    CUstream stream;
    size_t size = 5 * KIB;
    off_t file_offset = 12 * KIB, buffer_offset = 0;
    ssize_t result = 0;
    return !cuStreamCreate(&stream, 0) &&
           !cuFileReadAsync(file, device, &size, &file_offset, &buffer_offset, &result, stream)
                .err &&
           !cuStreamSynchronize(stream) && result == 5 * KIB;
}

static bool read_twice_after_ioctl(int gpu)
{
    const int before = questions;
    ordinal = gpu;
    return ioctl(-1, _IO('F', 0)) == -1 && errno == EBADF &&
           cuFileRead(file, device, KIB, 0, 0) == KIB &&
           cuFileRead(file, device, KIB, 0, 0) == KIB && questions == before + 1;
}

/* One question serves for a mapping, and for nothing beyond it. */
static bool read_around_end_of_mapping(void)
{
    const int before = questions;
    ordinal = 0;
    return cuFileRead(file, (char *)device + MAPPING_BYTES - 1, 1, 0, 0) == 1 &&
           questions == before && cuFileRead(file, (char *)device + MAPPING_BYTES, 1, 0, 0) == 1;
}

/* At first no ioctl of the driver has been seen, so no answer may be kept. */
static bool reuse_address(void)
{
    const bool failed = cuFileRead(file, device, KIB, 0, 0) == -1;
    ordinal = 0;
    return failed && cuFileRead(file, device, KIB, 0, 0) == KIB && read_twice_after_ioctl(0) &&
           read_twice_after_ioctl(1) && read_around_end_of_mapping();
}

bool use_cufile(void)
{
    const bool ok =
        set_up() && (getenv("REUSE") ? reuse_address()
                                     : synchronous() && in_batch(true) && in_batch(false) &&
                                           on_stream() && !cuFileBufDeregister(device).err);
    cuFileHandleDeregister(file);
    return !cuFileDriverClose().err && ok;
}
