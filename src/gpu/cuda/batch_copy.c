#include "gpu/cuda/batch_copy.h"

#include "base/arith.h"
#include "base/units.h"
#include "gpu/cuda/module.h"

/* A copy engine rests for microseconds between two copies, which only large ones make up for. */
#define COPY_FROM_BYTES (2 * MIB)
/* Below this, the price of a launch is not made up for by its overlap with others. */
#define LAUNCH_ALONE_FROM_BYTES (256 * KIB)

bool batch_copy_open(struct batch_copy *copy, const struct gpu_stream *gpu, uint32_t piece_limit,
                     enum batch_copy_method way, struct error *error)
{
    *copy = (struct batch_copy){
        .way = way, .gpu = gpu, .first = PERSISTENT_FIRST_PIECE, .end = PERSISTENT_FIRST_PIECE};
    while (copy->mask < piece_limit - 1)
        copy->mask = copy->mask * 2 + 1;
    return module_find_kernel(&copy->kernel, "gpuio_move", error) &&
           cuda_check(cuda.cuMemHostAlloc((void **)&copy->ring,
                                          sizeof *copy->ring * (copy->mask + 1),
                                          CU_MEMHOSTALLOC_DEVICEMAP),
                      "cuMemHostAlloc", error) &&
           (way != ALL_BY_PERSISTENT_KERNEL ||
            persistent_kernel_open(&copy->persistent, gpu, copy->ring, copy->mask, error));
}

void batch_copy_close(struct batch_copy *copy)
{
    persistent_kernel_close(&copy->persistent);
    if (copy->ring)
        cuda.cuMemFreeHost(copy->ring);
}

static bool is_copied(const struct batch_copy *copy, uint64_t size_bytes, bool is_alone)
{
    if (copy->way == ALL_BY_PERSISTENT_KERNEL)
        return false;
    return copy->way == LARGE_BY_COPY ? is_alone || size_bytes >= COPY_FROM_BYTES
                                      : is_alone && size_bytes < LAUNCH_ALONE_FROM_BYTES;
}

static bool end_piece(struct batch_copy *copy, bool is_alone, struct error *error)
{
    const struct kernel_piece piece = copy->last;
    copy->last = (struct kernel_piece){0};
    if (piece.size_bytes == 0)
        return true;
    if (is_copied(copy, piece.size_bytes, is_alone))
        return cuda_check(cuda.cuMemcpyAsync(cuda_address(piece.to), cuda_address(piece.from),
                                             piece.size_bytes, copy->gpu->stream),
                          "copying between host and GPU", error);
    copy->ring[copy->end++ & copy->mask] = piece;
    copy->longest_bytes = MAX(copy->longest_bytes, (uint32_t)piece.size_bytes);
    return true;
}

bool batch_copy_add(struct batch_copy *copy, struct kernel_piece piece, struct error *error)
{
    struct kernel_piece *last = &copy->last;
    if (last->size_bytes && piece.from == last->from + last->size_bytes &&
        piece.to == last->to + last->size_bytes) {
        last->size_bytes += piece.size_bytes;
        return true;
    }
    const bool ok = end_piece(copy, false, error);
    *last = piece;
    return ok;
}

bool batch_copy_send(struct batch_copy *copy, struct error *error)
{
    if (!end_piece(copy, copy->first == copy->end, error))
        return false;
    if (copy->way == ALL_BY_PERSISTENT_KERNEL)
        return persistent_kernel_offer(&copy->persistent, copy->end, error);
    struct kernel_move task = {copy->ring, copy->first, copy->mask};
    const uint32_t count = copy->end - copy->first, longest_bytes = copy->longest_bytes;
    copy->first = copy->end;
    copy->longest_bytes = 0;
    return count == 0 ||
           module_launch(copy->kernel, &task, count, longest_bytes, copy->gpu->stream, error);
}
