#include "gpu/cuda/persistent_kernel.h"

#include "gpu/cuda/module.h"

/* About 0.5 ms. Calls such as cuMemFree wait for every kernel, and keep new ones from starting. */
enum { SHIFT_CYCLES = 1 << 20 };

bool relay_open(struct relay *relay, const struct lane *lane, const struct kernel_piece *ring,
                uint32_t mask, struct error *error)
{
    *relay = (struct relay){.lane = lane, .task = {ring, NULL, mask, SHIFT_CYCLES}};
    if (!module_find_kernel(&relay->kernel, "gpuio_relay", error) ||
        !cuda_check(cuda.cuMemHostAlloc((void **)&relay->task.gate, sizeof *relay->task.gate,
                                        CU_MEMHOSTALLOC_DEVICEMAP),
                    "cuMemHostAlloc", error))
        return false;
    *relay->task.gate =
        (struct kernel_gate){.offered = RELAY_FIRST_PIECE, .moved = RELAY_FIRST_PIECE};
    return true;
}

void relay_close(struct relay *relay)
{
    if (relay->task.gate)
        cuda.cuMemFreeHost(relay->task.gate);
}

bool relay_offer(struct relay *relay, uint32_t end, struct error *error)
{
    __atomic_store_n(&relay->task.gate->offered, end, __ATOMIC_RELEASE);
    return relay_keep_going(relay, error);
}

bool relay_keep_going(struct relay *relay, struct error *error)
{
    struct kernel_gate *gate = relay->task.gate;
    if (__atomic_load_n(&gate->on_shift, __ATOMIC_ACQUIRE) || relay_passed(relay, gate->offered))
        return true;
    gate->on_shift = 1;
    return module_launch(relay->kernel, &relay->task, 1, 1, relay->lane->stream, error);
}

bool relay_passed(const struct relay *relay, uint32_t end)
{
    return (int32_t)(__atomic_load_n(&relay->task.gate->moved, __ATOMIC_ACQUIRE) - end) >= 0;
}
