#include "gpu/cuda/persistent_kernel.h"

#include "gpu/cuda/module.h"

/* About 4 ms, and 0.5 ms when idle. Calls such as cuMemFree wait for every kernel to end. */
enum { LAUNCH_CYCLES = 1 << 23, IDLE_CYCLES = 1 << 20 };
/* So high that the numbers wrap early in every run, and not just after hours. */
#define FIRST_PIECE (UINT32_MAX - 9)

bool persistent_kernel_open(struct persistent_kernel *persistent, CUstream stream, uint32_t mask,
                            struct error *error)
{
    *persistent = (struct persistent_kernel){.stream = stream,
                                             .task = {NULL, mask, LAUNCH_CYCLES, IDLE_CYCLES},
                                             .offered = FIRST_PIECE - mask - 1,
                                             .moved = FIRST_PIECE};
    if (!module_find_kernel(&persistent->kernel, "gpuio_persistent", error) ||
        !cuda_check(cuda.cuMemHostAlloc((void **)&persistent->task.gate, kernel_gate_bytes(mask),
                                        CU_MEMHOSTALLOC_DEVICEMAP),
                    "cuMemHostAlloc", error))
        return false;
    persistent->task.gate->moved = FIRST_PIECE;
    persistent->task.gate->running = 0;
    /* The ring starts as the lap before would have left it. */
    while (persistent->offered != FIRST_PIECE)
        persistent_kernel_offer(persistent, (struct kernel_piece){0}, false);
    return true;
}

void persistent_kernel_close(struct persistent_kernel *persistent)
{
    if (persistent->task.gate)
        cuda.cuMemFreeHost(persistent->task.gate);
}

void persistent_kernel_offer(struct persistent_kernel *persistent, struct kernel_piece piece,
                             bool to_host)
{
    const uint32_t number = persistent->offered++, mask = persistent->task.mask;
    const uint64_t words[KERNEL_PIECE_WORDS] = {(uintptr_t)piece.from, (uintptr_t)piece.to,
                                                piece.size_bytes |
                                                    (to_host ? KERNEL_TO_HOST_BIT : 0)};
    uint64_t *entry = kernel_ring_entry(persistent->task.gate, mask, number);
    for (size_t i = 0; i < KERNEL_PIECE_WORDS; i++)
        __atomic_store_n(&entry[i], words[i] | kernel_lap_bit(mask, number), __ATOMIC_RELEASE);
}

bool persistent_kernel_keep_going(struct persistent_kernel *persistent, struct error *error)
{
    struct kernel_gate *gate = persistent->task.gate;
    if (__atomic_load_n(&gate->running, __ATOMIC_ACQUIRE) ||
        persistent_kernel_passed(persistent, persistent->offered))
        return true;
    gate->running = 1;
    return module_launch(persistent->kernel, &persistent->task, 1, 1, persistent->stream, error);
}
