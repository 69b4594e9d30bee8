#include "gpu/cuda/batch_copy.h"

#include "base/arith.h"
#include "base/units.h"
#include "gpu/cuda/module.h"

/* A copy engine rests for microseconds between two copies, which only large ones make up for. */
#define COPY_FROM_BYTES (2 * MIB)
/* For a smaller piece, a launch costs more than its overlap with other launches gains. */
#define LAUNCH_ALONE_FROM_BYTES (256 * KIB)

bool batch_copy_open(struct batch_copy *copy, enum batch_copy_method method, uint32_t piece_limit,
                     struct error *error)
{
    *copy = (struct batch_copy){.method = method, .mask = KERNEL_RING_LEAST_PIECES - 1};
    while (copy->mask < piece_limit - 1)
        copy->mask = copy->mask * 2 + 1;
    if (method == ALL_BY_PERSISTENT_KERNEL)
        return gpu_stream_open(&copy->gpu, 0, error) &&
               persistent_kernel_open(&copy->persistent, copy->gpu.stream, copy->mask, error);
    return gpu_stream_open(&copy->gpu, piece_limit, error) &&
           (method == ALL_BY_COPY ||
            (module_find_kernel(&copy->kernel, "gpuio_move", error) &&
             cuda_check(cuda.cuMemHostAlloc((void **)&copy->ring,
                                            sizeof *copy->ring * (copy->mask + 1),
                                            CU_MEMHOSTALLOC_DEVICEMAP),
                        "cuMemHostAlloc", error)));
}

void batch_copy_close(struct batch_copy *copy)
{
    gpu_stream_close(&copy->gpu);
    persistent_kernel_close(&copy->persistent);
    if (copy->ring)
        cuda.cuMemFreeHost(copy->ring);
    *copy = (struct batch_copy){0};
}

static bool is_copied(const struct batch_copy *copy, uint64_t size_bytes, bool is_alone)
{
    return copy->method == LARGE_BY_COPY     ? is_alone || size_bytes >= COPY_FROM_BYTES
           : copy->method == LARGE_BY_KERNEL ? is_alone && size_bytes < LAUNCH_ALONE_FROM_BYTES
                                             : copy->method == ALL_BY_COPY;
}

/* Only the last of these calls takes a host address as the GPU sees it. */
static CUresult start_copy(const struct batch_copy *copy, struct kernel_piece piece)
{
    CUstream stream = copy->gpu.stream;
    if (copy->method == ALL_BY_COPY && copy->last_op == OP_READ)
        return cuda.cuMemcpyHtoDAsync(cuda_address(piece.to), piece.from, piece.size_bytes, stream);
    if (copy->method == ALL_BY_COPY)
        return cuda.cuMemcpyDtoHAsync(piece.to, cuda_address(piece.from), piece.size_bytes, stream);
    return cuda.cuMemcpyAsync(cuda_address(piece.to), cuda_address(piece.from), piece.size_bytes,
                              stream);
}

static bool end_piece(struct batch_copy *copy, bool is_alone, struct error *error)
{
    const struct kernel_piece piece = copy->last;
    copy->last = (struct kernel_piece){0};
    if (piece.size_bytes == 0)
        return true;
    if (is_copied(copy, piece.size_bytes, is_alone))
        return cuda_check(start_copy(copy, piece), "copying between host and GPU", error);
    if (copy->method == ALL_BY_PERSISTENT_KERNEL) {
        persistent_kernel_offer(&copy->persistent, piece, copy->last_op == OP_WRITE);
        return true;
    }
    copy->ring[copy->end++ & copy->mask] = piece;
    copy->longest_bytes = MAX(copy->longest_bytes, (uint32_t)piece.size_bytes);
    return true;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the piece writes to one of them */
bool batch_copy_add(struct batch_copy *copy, enum operation op, uint8_t *host, uint8_t *device,
                    uint64_t size_bytes, struct error *error)
{
    const struct kernel_piece piece = {op == OP_READ ? host : device, op == OP_READ ? device : host,
                                       size_bytes};
    struct kernel_piece *last = &copy->last;
    if (last->size_bytes && piece.from == last->from + last->size_bytes &&
        piece.to == last->to + last->size_bytes) {
        last->size_bytes += piece.size_bytes;
        return true;
    }
    const bool ok = end_piece(copy, false, error);
    *last = piece;
    copy->last_op = op;
    return ok;
}

static bool launch(struct batch_copy *copy, struct error *error)
{
    struct kernel_move task = {copy->ring, copy->first, copy->mask};
    const uint32_t count = copy->end - copy->first, longest_bytes = copy->longest_bytes;
    copy->first = copy->end;
    copy->longest_bytes = 0;
    return count == 0 ||
           module_launch(copy->kernel, &task, count, longest_bytes, copy->gpu.stream, error);
}

bool batch_copy_send(struct batch_copy *copy, uint64_t *ticket, uint64_t *spun_ns,
                     struct error *error)
{
    if (!end_piece(copy, copy->first == copy->end, error))
        return false;
    if (copy->method == ALL_BY_PERSISTENT_KERNEL) {
        *ticket = copy->persistent.offered;
        return persistent_kernel_keep_going(&copy->persistent, error);
    }
    *ticket = copy->gpu.recorded + 1;
    return launch(copy, error) && gpu_stream_end_work(&copy->gpu, spun_ns, error);
}
