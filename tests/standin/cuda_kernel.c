/* gpuio's kernels, on the CPU, as gpu/cuda/kernels.h specifies them. */
#include "cuda_inside.h"

#include "gpu/cuda/kernels.h"

#include <stdio.h>
#include <string.h>

enum { GRID_Y_LIMIT = 65535, PIECES_PER_LAUNCH = 13 };

/* The bytes that one block of the grid works on. */
struct chunk {
    uint8_t *bytes;
    struct pattern_span whole, part;
    uint64_t number; /* in the grid */
};

typedef CUresult kernel(const struct kernel_task *task, const struct chunk *chunk);

struct CUfunc_st {
    const char *name;
    stream_work *work;
    size_t task_bytes;
    kernel *run; /* of one that works on spans */
};

/* One for each context, whose functions serve in no other. */
struct CUmod_st {
    _Atomic(const char *) ptx, load_ptx;
    struct CUfunc_st functions[6];
};

struct launch {
    kernel *run;
    union {
        struct kernel_task task;
        struct load_task load;
        struct kernel_move move;
        struct kernel_persistent persistent;
    };
    unsigned grid_x, grid_y;
};

static CUresult fill(const struct kernel_task *task, const struct chunk *chunk)
{
    (void)task;
    const struct pattern_keys keys = pattern_write_keys(&chunk->whole);
    uint64_t words[KERNEL_CHUNK_BYTES / 8 + 1];
    const uint64_t skip_bytes = chunk->part.file_offset % 8;
    for (uint64_t i = 0; i * 8 < skip_bytes + chunk->part.size_bytes; i++)
        words[i] = pattern_written_word(&chunk->whole, keys, chunk->part.file_offset / 8 + i);
    memcpy(chunk->bytes, (const uint8_t *)words + skip_bytes, chunk->part.size_bytes);
    return CUDA_SUCCESS;
}

static CUresult check(const struct kernel_task *task, const struct chunk *chunk)
{
    uint8_t *suspect =
        gpu_reach((const uint8_t *)task->suspects + chunk->number, 1, "gpuio_check's suspects");
    _Atomic uint32_t *alarm =
        (void *)gpu_reach((const void *)task->alarm, sizeof *alarm, "gpuio_check's alarm");
    if (!suspect || !alarm)
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    const struct pattern_span part = chunk->part;
    for (uint64_t cell = part.file_offset / PATTERN_CELL_BYTES * PATTERN_CELL_BYTES;
         cell < part.file_offset + part.size_bytes; cell += PATTERN_CELL_BYTES) {
        if (!pattern_cell_passes(&part, chunk->bytes, cell)) {
            *suspect = 1;
            *alarm = 1;
            return CUDA_SUCCESS;
        }
    }
    memset(chunk->bytes, PATTERN_POISON_BYTE, part.size_bytes);
    return CUDA_SUCCESS;
}

static CUresult run_span(const struct launch *launch, struct pattern_span span, uint64_t y)
{
    if (span.size_bytes > (uint64_t)launch->grid_x * KERNEL_CHUNK_BYTES) {
        breach("a grid %u wide does not cover a span of %u bytes", launch->grid_x, span.size_bytes);
        return CUDA_ERROR_INVALID_VALUE;
    }
    uint8_t *bytes =
        gpu_reach(launch->task.buffer + span.buffer_offset, span.size_bytes, "a kernel's span");
    CUresult result = bytes ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_ADDRESS;
    for (uint32_t x = 0; x * KERNEL_CHUNK_BYTES < span.size_bytes && !result; x++) {
        const struct chunk chunk = {bytes + (size_t)x * KERNEL_CHUNK_BYTES, span,
                                    kernel_chunk(span, x), y * launch->grid_x + x};
        result = launch->run(&launch->task, &chunk);
    }
    return result;
}

static CUresult run_launch(const void *argument)
{
    const struct launch *launch = argument;
    const struct pattern_span *spans =
        (void *)gpu_reach(launch->task.spans, launch->grid_y * sizeof *spans, "a kernel's spans");
    CUresult result = spans ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_ADDRESS;
    /* Backwards, because a GPU promises no order among blocks. */
    for (unsigned y = launch->grid_y; y-- > 0 && !result;)
        result = run_span(launch, spans[y], y);
    return result;
}

static CUresult move_piece(struct kernel_piece piece)
{
    const uint8_t *from = gpu_reach(piece.from, piece.size_bytes, "a piece's source");
    uint8_t *to = gpu_reach(piece.to, piece.size_bytes, "a piece's destination");
    return from && to ? transfer(to, from, piece.size_bytes, fate_of(piece.size_bytes))
                      : CUDA_ERROR_ILLEGAL_ADDRESS;
}

static CUresult run_move(const void *argument)
{
    const struct launch *launch = argument;
    const struct kernel_move *move = &launch->move;
    const struct kernel_piece *ring =
        (void *)gpu_reach(move->ring, (move->mask + 1) * sizeof *ring, "gpuio_move's ring");
    CUresult result = ring ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_ADDRESS;
    for (unsigned y = launch->grid_y; y-- > 0 && !result;) {
        const struct kernel_piece piece = ring[(move->first + y) & move->mask];
        if (piece.size_bytes > (uint64_t)launch->grid_x * KERNEL_CHUNK_BYTES) {
            breach("a grid %u wide does not cover its pieces", launch->grid_x);
            return CUDA_ERROR_INVALID_VALUE;
        }
        result = move_piece(piece);
    }
    return result;
}

static bool fetch_piece(const struct kernel_persistent *task, uint32_t number,
                        struct kernel_piece *piece)
{
    const uint64_t *entry = kernel_ring_entry(task->gate, task->mask, number);
    uint64_t words[KERNEL_PIECE_WORDS];
    for (size_t i = 0; i < KERNEL_PIECE_WORDS; i++) {
        words[i] =
            __atomic_load_n(&entry[i], __ATOMIC_ACQUIRE) ^ kernel_lap_bit(task->mask, number);
        if (words[i] & KERNEL_LAP_BIT)
            return false;
    }
    *piece = (struct kernel_piece){as_pointer(words[0]), as_pointer(words[1]),
                                   words[2] & ~KERNEL_TO_HOST_BIT};
    return true;
}

/* A launch moves a few pieces, so that it often ends while more are offered. */
static CUresult run_persistent(const void *argument)
{
    const struct kernel_persistent *task = &((const struct launch *)argument)->persistent;
    struct kernel_gate *gate =
        (void *)gpu_reach(task->gate, kernel_gate_bytes(task->mask), "gpuio_persistent's gate");
    if (!gate)
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    struct kernel_piece piece;
    for (uint32_t moved = gate->moved, last = moved + PIECES_PER_LAUNCH;
         moved != last && fetch_piece(task, moved, &piece);) {
        const CUresult result = move_piece(piece);
        if (result != CUDA_SUCCESS)
            return result;
        __atomic_store_n(&gate->moved, ++moved, __ATOMIC_RELEASE);
    }
    __atomic_store_n(&gate->running, 0, __ATOMIC_RELEASE);
    return CUDA_SUCCESS;
}

static CUresult run_load_compute(const void *argument)
{
    const struct launch *launch = argument;
    return load_compute(&launch->load, launch->grid_x);
}

static CUresult run_load_memory(const void *argument)
{
    const struct launch *launch = argument;
    return load_memory(&launch->load, launch->grid_x);
}

static struct CUmod_st modules[FAKE_GPU_LIMIT];

__attribute__((constructor)) static void define_modules(void)
{
    for (int i = 0; i < FAKE_GPU_LIMIT; i++)
        modules[i] = (struct CUmod_st){
            .functions = {
                {"gpuio_load_compute", run_load_compute, sizeof(struct load_task), NULL},
                {"gpuio_load_memory", run_load_memory, sizeof(struct load_task), NULL},
                {"gpuio_fill", run_launch, sizeof(struct kernel_task), fill},
                {"gpuio_check", run_launch, sizeof(struct kernel_task), check},
                {"gpuio_move", run_move, sizeof(struct kernel_move), NULL},
                {"gpuio_persistent", run_persistent, sizeof(struct kernel_persistent), NULL}}};
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    CUcontext context = standin_current_context(__func__);
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (!strstr(image, ".version"))
        return CUDA_ERROR_INVALID_PTX;
    *module = &modules[context->ordinal];
    *(strstr(image, ".entry gpuio_load_") ? &(*module)->load_ptx : &(*module)->ptx) = image;
    return (CUresult)setting("JIT_ERROR", CUDA_SUCCESS);
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    char entry[128];
    snprintf(entry, sizeof entry, ".entry %s(", name);
    const char *ptx = strstr(name, "gpuio_load_") ? hmod->load_ptx : hmod->ptx;
    for (size_t i = 0; ptx && i < sizeof hmod->functions / sizeof *hmod->functions; i++) {
        *hfunc = &hmod->functions[i];
        if (strcmp((*hfunc)->name, name) == 0 && strstr(ptx, entry))
            return CUDA_SUCCESS;
    }
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra)
{
    (void)sharedMemBytes;
    CUcontext context = standin_current_context(__func__);
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    if ((uintptr_t)f - (uintptr_t)&modules[context->ordinal] >= sizeof *modules) {
        breach("%s of a function that was not loaded in the current context", __func__);
        return CUDA_ERROR_INVALID_HANDLE;
    }
    if (!gridDimX || !gridDimY || gridDimY > GRID_Y_LIMIT || gridDimZ != 1 ||
        blockDimX != KERNEL_THREADS || blockDimY != 1 || blockDimZ != 1 || extra) {
        breach("%s of %s with a grid of %u x %u x %u and blocks of %u x %u x %u", __func__, f->name,
               gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ);
        return CUDA_ERROR_INVALID_VALUE;
    }
    struct launch launch = {.run = f->run, .grid_x = gridDimX, .grid_y = gridDimY};
    memcpy(&launch.task, kernelParams[0], f->task_bytes);
    return standin_enqueue(hStream, f->work, &launch, sizeof launch, __func__);
}
