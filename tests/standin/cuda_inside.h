/* The inside of the stand-in libcuda. The standin_ functions are exported, for libcufile. */
#pragma once

#include "machine.h"

#include "gpu/cuda/load_kernels.h"

#include <cuda.h>
#include <stdatomic.h>

/* A GPU's primary context. There are no others. */
struct CUctx_st {
    struct fake_gpu gpu;
    CUdevice ordinal;
    atomic_bool retained;
    _Atomic CUresult fault; /* once set, queued work is dropped and every wait returns it */
    atomic_ullong allocated_bytes;
    CUstream null_stream;
};

/* Each of these reports a breach by `call` when it returns NULL. */
CUcontext context_of_device(CUdevice device, const char *call);
CUcontext standin_current_context(const char *call);

enum place_kind { PLACE_PAGEABLE, PLACE_PINNED, PLACE_DEVICE, PLACE_INVALID };

/* What an address stands for. */
struct place {
    enum place_kind kind;
    uint8_t *bytes;    /* where the host can reach it */
    CUcontext context; /* of device memory */
};

/* A range that leaves its allocation, or is not mapped, is a breach by `call`, and invalid. */
struct place standin_locate(const void *address, size_t size_bytes, const char *call);
/* The bytes of a range that a GPU can reach, or NULL after a breach by `call`. */
uint8_t *gpu_reach(const void *address, size_t size_bytes, const char *call);
/* Memory cannot be freed while it is held. `change` is 1 or -1. */
void standin_hold_memory(const void *address, int change);

static inline void *as_pointer(CUdeviceptr address)
{
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr): CUDA's own type */
}

/* Runs on the streams' thread. An error becomes the context's fault. */
typedef CUresult stream_work(const void *argument);

void streams_start(void);
/* Copies the argument. Fails unless the stream belongs to the current context. */
CUresult standin_enqueue(CUstream stream, stream_work *work, const void *argument,
                         size_t argument_bytes, const char *call);

/* For stream_work: takes that long, and moves the stream's clock, which events read, by exactly
 * that. */
void standin_spend_ns(uint64_t ns);

/* The kernels of --gpu-load. */
CUresult load_compute(const struct load_task *task, unsigned blocks);
CUresult load_memory(const struct load_task *task, unsigned blocks);

enum { STREAM_UNREGISTERED = -1 };

/* The flags of cuFileStreamRegister. A stream that has some cannot be destroyed. */
int standin_stream_flags(CUstream stream);
void standin_set_stream_flags(CUstream stream, int flags);

enum fate { FATE_DONE, FATE_FAILED, FATE_DROPPED, FATE_CORRUPTED };

/* Counts a transfer and takes the time that it should. It may hang or crash instead. */
enum fate standin_begin_transfer(size_t size_bytes);
bool standin_has_transferred(void);
/* Milliseconds since the first transfer. */
uint64_t standin_age_ms(void);

static inline void corrupt(uint8_t *bytes, size_t size_bytes)
{
    bytes[size_bytes / 2] ^= 0x10;
}

/* Begins a transfer, if the size makes it one, and then ends it so. */
enum fate fate_of(size_t size_bytes);
CUresult transfer(uint8_t *to, const uint8_t *from, size_t size_bytes, enum fate fate);
