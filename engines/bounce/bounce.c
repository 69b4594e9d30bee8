/*
 * Storage to GPU memory through pinned staging memory, and back.
 *
 * The cost of a small copy is the CUDA call, and that cost is shared by the whole process. So
 * requests that are adjacent in the GPU's buffer form a group, which takes adjacent slots of the
 * staging memory and crosses the link in one copy, while the host engine works on the next.
 *
 *   read:   waiting -> host engine -> copy -> done
 *   write:  waiting -> copy -> host engine -> done
 *
 * Where a kernel moves them, any requests make a group. A persistent one takes no call at all.
 *
 * A group is made of what is waiting now. It never waits to be filled.
 */
#include "engines/bounce/sliced.h"

#include "base/clock.h"
#include "base/slots.h"
#include "engines/catalog.h"
#include "engines/queue.h"
#include "gpu/cuda/batch_copy.h"

#include <stdio.h>
#include <stdlib.h>

struct slot {
    struct io_request staged; /* first, so that the host engine's pointer is the slot's */
    struct io_request *request;
    struct slot *first; /* of its group, which keeps the rest */
    uint32_t count, unfinished;
    uint64_t event; /* of the stream, or the number of the persistent kernel's next piece */
};

struct bounce {
    const struct engine_config *config;
    const struct engine_type *host_type;
    struct engine_config host_config;
    engine_t *host;
    struct arena arena;
    struct buffer staging;
    bool pinned;
    enum kernel_use kernel;
    struct gpu_stream gpu;
    struct batch_copy copy;  /* if by kernel */
    uint8_t *staging_on_gpu; /* as the batch copy addresses it */
    struct slot *slots;
    struct slots free_slots;
    uint32_t group_limit, in_host;
    struct queue waiting, copying; /* of requests, and of groups */
    struct io_request **scratch;
    struct io_request **done; /* while reaping */
    uint32_t done_count;
};

static void bounce_close(engine_t *engine)
{
    struct bounce *bounce = engine;
    if (bounce->host)
        bounce->host_type->ops->close(bounce->host);
    gpu_stream_close(&bounce->gpu);
    batch_copy_close(&bounce->copy);
    if (bounce->pinned)
        cuda.cuMemHostUnregister(bounce->staging.base);
    buffer_free(&bounce->staging);
    arena_free(&bounce->arena);
    free(bounce);
}

static bool open_batch_copy(struct bounce *bounce, struct error *error)
{
    CUdeviceptr address = 0;
    if (!cuda_check(cuda.cuMemHostGetDevicePointer(&address, bounce->staging.base, 0),
                    "cuMemHostGetDevicePointer", error))
        return false;
    bounce->staging_on_gpu = cuda_pointer(address);
    return batch_copy_open(&bounce->copy, &bounce->gpu, bounce->config->depth,
                           bounce->config->settings.kernel == KERNEL_PERSISTENT
                               ? ALL_BY_PERSISTENT_KERNEL
                               : LARGE_BY_KERNEL,
                           error);
}

/* A driver can be too old for the kernel, and copies need none. */
static bool choose_way(struct bounce *bounce, struct error *error)
{
    const struct engine_config *config = bounce->config;
    struct error problem;
    bounce->kernel = config->settings.kernel;
    if (config->settings.kernel == KERNEL_OFF || open_batch_copy(bounce, &problem))
        return true;
    bounce->kernel = KERNEL_OFF;
    if (config->settings.kernel_required) {
        *error = problem;
        return false;
    }
    snprintf(config->report->gave_up, sizeof config->report->gave_up,
             "bounce runs without its kernel; give --kernel off for groups that suit copies (%s)",
             problem.text);
    return true;
}

static engine_t *bounce_open(const struct engine_config *config, struct error *error)
{
    struct bounce *bounce = xcalloc(1, sizeof *bounce);
    struct arena *arena = &bounce->arena;
    bounce->config = config;
    bounce->host_type = engine_find(config->settings.host_engine);
    bounce->host_config = *config;
    bounce->host_config.buffer = &bounce->staging;
    bounce->slots = arena_alloc(arena, config->depth, sizeof *bounce->slots);
    bounce->free_slots = slots_new(arena, config->depth);
    bounce->group_limit = engine_group_limit(config);
    bounce->waiting = queue_new(arena, config->depth);
    bounce->copying = queue_new(arena, config->depth);
    bounce->scratch = arena_alloc(arena, config->depth, sizeof(struct io_request *));
    /* Anonymous memory, pinned afterwards: it can have huge pages, and io_uring can register it. */
    bounce->pinned =
        buffer_alloc(&bounce->staging, MEMORY_MMAP, (size_t)config->depth * config->block_bytes,
                     error) &&
        cuda_check(cuda.cuMemHostRegister(bounce->staging.base, bounce->staging.size_bytes,
                                          CU_MEMHOSTREGISTER_DEVICEMAP),
                   "pinning the staging memory", error);
    if (bounce->pinned && gpu_stream_open(&bounce->gpu, config->depth, error) &&
        choose_way(bounce, error))
        bounce->host = bounce->host_type->ops->open(&bounce->host_config, error);
    config->report->staging = bounce->staging.base;
    if (bounce->host)
        return bounce;
    bounce_close(bounce);
    return NULL;
}

static bool bounce_submit(engine_t *engine, struct io_request *const *requests, uint32_t count,
                          struct error *error)
{
    (void)error;
    struct bounce *bounce = engine;
    for (uint32_t i = 0; i < count; i++)
        queue_push(&bounce->waiting, requests[i]);
    return true;
}

static bool follows(const struct bounce *bounce, const struct io_request *last,
                    const struct io_request *next)
{
    return next && next->op == last->op &&
           (bounce->kernel != KERNEL_OFF ||
            (last->size_bytes == bounce->config->block_bytes &&
             next->buffer_offset == last->buffer_offset + last->size_bytes));
}

/* Takes the lowest free slots, which are the likeliest to be in the CPU's cache. */
static struct slot *form_group(struct bounce *bounce)
{
    uint32_t index = slots_take(&bounce->free_slots, 0);
    struct slot *first = &bounce->slots[index];
    for (first->count = 1;; first->count++) {
        struct slot *slot = &bounce->slots[index];
        slot->first = first;
        slot->request = queue_front(&bounce->waiting);
        bounce->waiting.head++;
        slot->staged = *slot->request;
        slot->staged.buffer_offset = (uint64_t)index * bounce->config->block_bytes;
        if (first->count == bounce->group_limit || !slots_is_free(&bounce->free_slots, ++index) ||
            !follows(bounce, slot->request, queue_front(&bounce->waiting)))
            return first;
        slots_take(&bounce->free_slots, index);
    }
}

static bool move_each(struct bounce *bounce, const struct slot *group, struct error *error)
{
    for (const struct slot *slot = group; slot < group + group->count; slot++) {
        uint8_t *host = bounce->staging_on_gpu + slot->staged.buffer_offset,
                *device = bounce->config->buffer->base + slot->request->buffer_offset;
        const bool reads = slot->staged.op == OP_READ;
        const struct kernel_piece piece = {reads ? host : device, reads ? device : host,
                                           slot->staged.size_bytes};
        if (!batch_copy_add(&bounce->copy, piece, error))
            return false;
    }
    return batch_copy_send(&bounce->copy, error);
}

static bool copy_whole(const struct bounce *bounce, const struct slot *group, struct error *error)
{
    const struct io_request *last = &group[group->count - 1].staged;
    const size_t size_bytes = last->buffer_offset + last->size_bytes - group->staged.buffer_offset;
    uint8_t *host = bounce->staging.base + group->staged.buffer_offset;
    const CUdeviceptr device =
        cuda_address(bounce->config->buffer->base) + group->request->buffer_offset;
    const CUresult result =
        last->op == OP_READ ? cuda.cuMemcpyHtoDAsync(device, host, size_bytes, bounce->gpu.stream)
                            : cuda.cuMemcpyDtoHAsync(host, device, size_bytes, bounce->gpu.stream);
    return cuda_check(result, "copying between host and GPU", error);
}

static bool start_copy(struct bounce *bounce, struct slot *group, struct error *error)
{
    const bool persists = bounce->kernel == KERNEL_PERSISTENT;
    if (!(bounce->kernel == KERNEL_OFF ? copy_whole(bounce, group, error)
                                       : move_each(bounce, group, error)) ||
        (!persists && !gpu_stream_end_work(&bounce->gpu, &bounce->config->report->spun_ns, error)))
        return false;
    group->event = persists ? bounce->copy.end : bounce->gpu.recorded;
    queue_push(&bounce->copying, group);
    return true;
}

static bool has_crossed(struct bounce *bounce, const struct slot *group)
{
    return bounce->kernel == KERNEL_PERSISTENT
               ? persistent_kernel_passed(&bounce->copy.persistent, (uint32_t)group->event)
               : gpu_stream_passed(&bounce->gpu, group->event);
}

static bool start_storage(struct bounce *bounce, struct slot *group, struct error *error)
{
    for (uint32_t i = 0; i < group->count; i++)
        bounce->scratch[i] = &group[i].staged;
    group->unfinished = group->count;
    bounce->in_host += group->count;
    return bounce->host_type->ops->submit(bounce->host, bounce->scratch, group->count, error);
}

static void finish_group(struct bounce *bounce, const struct slot *group)
{
    for (const struct slot *slot = group; slot < group + group->count; slot++) {
        slot->request->result = slot->staged.result;
        bounce->done[bounce->done_count++] = slot->request;
        slots_give(&bounce->free_slots, (uint32_t)(slot - bounce->slots));
    }
}

/* A synchronous host engine holds the thread for a whole group. So it gets one group at a time,
 * and none while finished requests wait to be handed back. */
static bool host_has_room(const struct bounce *bounce)
{
    return engine_has(bounce->host_type, ENGINE_QUEUES) ||
           (bounce->in_host == 0 && bounce->done_count == 0);
}

static bool start_waiting(struct bounce *bounce, bool reads_too, struct error *error)
{
    for (const struct io_request *next; (next = queue_front(&bounce->waiting));) {
        if (next->op == OP_READ && !(reads_too && host_has_room(bounce)))
            break;
        if (!(next->op == OP_READ ? start_storage : start_copy)(bounce, form_group(bounce), error))
            return false;
    }
    return true;
}

static bool collect_copies(struct bounce *bounce, struct error *error)
{
    for (struct slot *group; (group = queue_front(&bounce->copying)); bounce->copying.head++) {
        const bool writes = group->staged.op == OP_WRITE;
        if ((writes && !host_has_room(bounce)) || !has_crossed(bounce, group))
            break;
        if (!writes)
            finish_group(bounce, group);
        else if (!start_storage(bounce, group, error))
            return false;
    }
    return bounce->kernel != KERNEL_PERSISTENT ||
           persistent_kernel_keep_going(&bounce->copy.persistent, error);
}

/* Returns how many requests the host engine finished, or -1. */
static int32_t collect_storage(struct bounce *bounce, uint32_t min, uint64_t deadline_ns,
                               struct error *error)
{
    const int32_t count =
        bounce->host_type->ops->reap(bounce->host, bounce->scratch, min, deadline_ns, error);
    for (int32_t i = 0; i < count; i++) {
        struct slot *group = ((struct slot *)bounce->scratch[i])->first;
        bounce->in_host--;
        if (--group->unfinished > 0)
            continue;
        if (group->staged.op == OP_WRITE)
            finish_group(bounce, group);
        else if (!start_copy(bounce, group, error))
            return -1;
    }
    return count;
}

/* Moves everything on that can move. Returns 0 if all that is left is to wait for a copy. */
static int32_t advance(struct bounce *bounce, uint32_t min, uint64_t deadline_ns,
                       struct error *error)
{
    if (!start_waiting(bounce, false, error) || !collect_copies(bounce, error) ||
        !start_waiting(bounce, true, error))
        return -1;
    if (bounce->in_host == 0)
        return 0;
    const bool may_sleep = bounce->done_count < min && !queue_front(&bounce->copying);
    return collect_storage(bounce, may_sleep, deadline_ns, error);
}

static int32_t bounce_reap(engine_t *engine, struct io_request **done, uint32_t min,
                           uint64_t deadline_ns, struct error *error)
{
    struct bounce *bounce = engine;
    bounce->done = done;
    bounce->done_count = 0;
    struct spin spin = {0};
    for (;;) {
        const int32_t moved = advance(bounce, min, deadline_ns, error);
        const bool over =
            bounce->done_count >= min || (deadline_ns != UINT64_MAX && clock_ns() >= deadline_ns);
        if (moved != 0 || over) {
            bounce->config->report->spun_ns += spin_cpu_ns(&spin);
            spin = (struct spin){0};
        }
        if (moved < 0 || (moved == 0 && !over && !gpu_stream_spin(&bounce->gpu, &spin, error)))
            return -1;
        if (over)
            return (int32_t)bounce->done_count;
    }
}

static engine_t *open_sliced(const struct engine_config *config, struct error *error)
{
    static const struct engine_ops whole_ops = {
        .open = bounce_open, .submit = bounce_submit, .reap = bounce_reap, .close = bounce_close};
    return sliced_open(config, &whole_ops, error);
}

const struct engine_ops bounce_ops = {
    .open = open_sliced, .submit = sliced_submit, .reap = sliced_reap, .close = sliced_close};
