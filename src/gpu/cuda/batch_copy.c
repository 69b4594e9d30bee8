#include "gpu/cuda/batch_copy.h"

#include "base/arith.h"
#include "base/units.h"
#include "gpu/cuda/module.h"

/* A copy engine rests for microseconds between two copies, which only large ones make up for. */
#define COPY_FROM_BYTES (2 * MIB)
/* Below this, the price of a launch is not made up for by its overlap with others. */
#define LAUNCH_ALONE_FROM_BYTES (256 * KIB)

bool mover_open(struct mover *mover, const struct lane *lane, uint32_t piece_limit,
                enum mover_way way, struct error *error)
{
    *mover = (struct mover){
        .way = way, .lane = lane, .first = RELAY_FIRST_PIECE, .end = RELAY_FIRST_PIECE};
    while (mover->mask < piece_limit - 1)
        mover->mask = mover->mask * 2 + 1;
    return module_find_kernel(&mover->kernel, "gpuio_move", error) &&
           cuda_check(cuda.cuMemHostAlloc((void **)&mover->ring,
                                          sizeof *mover->ring * (mover->mask + 1),
                                          CU_MEMHOSTALLOC_DEVICEMAP),
                      "cuMemHostAlloc", error) &&
           (way != ALL_BY_RELAY ||
            relay_open(&mover->relay, lane, mover->ring, mover->mask, error));
}

void mover_close(struct mover *mover)
{
    relay_close(&mover->relay);
    if (mover->ring)
        cuda.cuMemFreeHost(mover->ring);
}

static bool is_copied(const struct mover *mover, uint64_t size_bytes, bool is_alone)
{
    if (mover->way == ALL_BY_RELAY)
        return false;
    return mover->way == LARGE_BY_COPY ? is_alone || size_bytes >= COPY_FROM_BYTES
                                       : is_alone && size_bytes < LAUNCH_ALONE_FROM_BYTES;
}

static bool end_piece(struct mover *mover, bool is_alone, struct error *error)
{
    const struct kernel_piece piece = mover->last;
    mover->last = (struct kernel_piece){0};
    if (piece.size_bytes == 0)
        return true;
    if (is_copied(mover, piece.size_bytes, is_alone))
        return cuda_check(cuda.cuMemcpyAsync(cuda_address(piece.to), cuda_address(piece.from),
                                             piece.size_bytes, mover->lane->stream),
                          "copying between host and GPU", error);
    mover->ring[mover->end++ & mover->mask] = piece;
    mover->longest_bytes = MAX(mover->longest_bytes, (uint32_t)piece.size_bytes);
    return true;
}

bool mover_add(struct mover *mover, struct kernel_piece piece, struct error *error)
{
    struct kernel_piece *last = &mover->last;
    if (last->size_bytes && piece.from == last->from + last->size_bytes &&
        piece.to == last->to + last->size_bytes) {
        last->size_bytes += piece.size_bytes;
        return true;
    }
    const bool ok = end_piece(mover, false, error);
    *last = piece;
    return ok;
}

bool mover_send(struct mover *mover, struct error *error)
{
    if (!end_piece(mover, mover->first == mover->end, error))
        return false;
    if (mover->way == ALL_BY_RELAY)
        return relay_offer(&mover->relay, mover->end, error);
    struct kernel_move task = {mover->ring, mover->first, mover->mask};
    const uint32_t count = mover->end - mover->first, longest_bytes = mover->longest_bytes;
    mover->first = mover->end;
    mover->longest_bytes = 0;
    return count == 0 ||
           module_launch(mover->kernel, &task, count, longest_bytes, mover->lane->stream, error);
}
