#include "gpu/cuda/persistent_kernel.h"

#include "gpu/cuda/module.h"

/* About 0.5 ms. Calls such as cuMemFree wait for every kernel, and keep new ones from starting. */
enum { LAUNCH_CYCLES = 1 << 20 };

bool persistent_kernel_open(struct persistent_kernel *persistent, const struct gpu_stream *gpu,
                            const struct kernel_piece *ring, uint32_t mask, struct error *error)
{
    *persistent = (struct persistent_kernel){.gpu = gpu, .task = {ring, NULL, mask, LAUNCH_CYCLES}};
    if (!module_find_kernel(&persistent->kernel, "gpuio_persistent", error) ||
        !cuda_check(cuda.cuMemHostAlloc((void **)&persistent->task.gate,
                                        sizeof *persistent->task.gate, CU_MEMHOSTALLOC_DEVICEMAP),
                    "cuMemHostAlloc", error))
        return false;
    *persistent->task.gate =
        (struct kernel_gate){.offered = PERSISTENT_FIRST_PIECE, .moved = PERSISTENT_FIRST_PIECE};
    return true;
}

void persistent_kernel_close(struct persistent_kernel *persistent)
{
    if (persistent->task.gate)
        cuda.cuMemFreeHost(persistent->task.gate);
}

bool persistent_kernel_offer(struct persistent_kernel *persistent, uint32_t end,
                             struct error *error)
{
    __atomic_store_n(&persistent->task.gate->offered, end, __ATOMIC_RELEASE);
    return persistent_kernel_keep_going(persistent, error);
}

bool persistent_kernel_keep_going(struct persistent_kernel *persistent, struct error *error)
{
    struct kernel_gate *gate = persistent->task.gate;
    if (__atomic_load_n(&gate->running, __ATOMIC_ACQUIRE) ||
        persistent_kernel_passed(persistent, gate->offered))
        return true;
    gate->running = 1;
    return module_launch(persistent->kernel, &persistent->task, 1, 1, persistent->gpu->stream,
                         error);
}

bool persistent_kernel_passed(const struct persistent_kernel *persistent, uint32_t end)
{
    return (int32_t)(__atomic_load_n(&persistent->task.gate->moved, __ATOMIC_ACQUIRE) - end) >= 0;
}
