/* Batches. An entry moves only when its status is asked for: some at a time, in any order. */
#include "cufile_inside.h"

#include "base/pattern_word.h"
#include "base/units.h"

struct entry {
    struct request request;
    const CUfileIOParams_t *parameters;
    void *cookie;
    enum route route;
};

struct batch {
    unsigned capacity, count;
    uint64_t draws;
    struct entry entries[];
};

static atomic_size_t slabs_in_use[POOL_CLASS_LIMIT];

static size_t pool_class(size_t size_bytes)
{
    size_t class = 0;
    while (class + 1 < config()->pool_class_count &&
           size_bytes > config()->pool[class].size_kib * 1024)
        class += 1;
    return class;
}

/* In compatibility mode each entry needs a slab, and the real library waits for one for ever. */
static void take_slab(const struct entry *entry)
{
    const size_t class = pool_class(entry->request.size_bytes);
    if (entry->route == ROUTE_COMPAT && ++slabs_in_use[class] > config()->pool[class].count)
        hang("cuFileBatchIOSubmit: more entries in flight than the POSIX pool has slabs");
}

static void finish(const struct entry *entry)
{
    if (entry->route == ROUTE_COMPAT)
        slabs_in_use[pool_class(entry->request.size_bytes)]--;
    request_end(&entry->request);
}

CUfileError_t cuFileBatchIOSetUp(CUfileBatchHandle_t *batch_idp, unsigned nr)
{
    enum { KERNEL_MODULE_LIMIT = 256 };
    if (!driver_is_open()) {
        breach("%s before cuFileDriverOpen", __func__);
        return STATUS(CU_FILE_DRIVER_NOT_INITIALIZED);
    }
    if (nr == 0 || nr > config()->sizes[CUFILE_PARAM_PROPERTIES_IO_BATCHSIZE] ||
        nr > KERNEL_MODULE_LIMIT) {
        log_line("ERROR", "cufio_batch:212 invalid batch size %u", nr);
        return STATUS(CU_FILE_INVALID_VALUE);
    }
    struct batch *batch = calloc(1, sizeof *batch + nr * sizeof *batch->entries);
    batch->capacity = nr;
    *batch_idp = batch;
    return STATUS(CU_FILE_SUCCESS);
}

static size_t setting_bytes(CUFileSizeTConfigParameter_t parameter)
{
    return config()->sizes[parameter] * KIB;
}

/* From 1.15: it ends beyond a bounce buffer less a GPU page. */
static bool is_large(const struct request *request)
{
    return library_version() >= 1150 && library_version() < 1180 &&
           (size_t)request->buffer_offset + request->size_bytes + 64 * KIB >
               setting_bytes(CUFILE_PARAM_PROPERTIES_PER_BUFFER_CACHE_SIZE_KB);
}

static bool is_too_large(const struct request *request, bool registered)
{
    if (registered)
        return library_version() < 1150 &&
               request->size_bytes > setting_bytes(CUFILE_PARAM_PROPERTIES_MAX_DIRECT_IO_SIZE_KB);
    return library_version() < 1160 && !route_is_always_compat() &&
           request->size_bytes > setting_bytes(CUFILE_PARAM_PROPERTIES_PER_BUFFER_CACHE_SIZE_KB);
}

/* The real library gives these to a pool of threads, and the others to the kernel. */
static bool goes_to_threads(const struct request *request)
{
    return is_large(request) || !request_is_aligned(request);
}

static bool holds_both_kinds(const struct batch *batch)
{
    for (unsigned i = 1; i < batch->count; i++)
        if (goes_to_threads(&batch->entries[i].request) !=
            goes_to_threads(&batch->entries->request))
            return true;
    return false;
}

static CUfileOpError add_entry(struct batch *batch, const CUfileIOParams_t *parameters)
{
    if (parameters->mode != CUFILE_BATCH) {
        breach("a batch entry whose mode is not CUFILE_BATCH");
        return CU_FILE_INVALID_VALUE;
    }
    struct entry entry = {
        .request = {parameters->fh, parameters->opcode == CUFILE_WRITE,
                    parameters->u.batch.devPtr_base, parameters->u.batch.size,
                    parameters->u.batch.file_offset, parameters->u.batch.devPtr_offset, false},
        .parameters = parameters,
        .cookie = parameters->cookie,
    };
    const bool registered = request_is_registered(&entry.request);
    if (is_too_large(&entry.request, registered)) {
        log_line("ERROR", "cufio_batch:1323 IO limits not supported");
        return CU_FILE_INTERNAL_ERROR;
    }
    const CUfileOpError status = request_begin(&entry.request, "cuFileBatchIOSubmit");
    if (status != CU_FILE_SUCCESS)
        return status;
    entry.route = registered && is_large(&entry.request) && library_version() < 1160
                      ? ROUTE_COMPAT
                      : route_next(&entry.request, true);
    stats_count_batch(entry.route, goes_to_threads(&entry.request) ||
                                       (!registered && entry.route != ROUTE_COMPAT));
    take_slab(&entry);
    batch->entries[batch->count++] = entry;
    return CU_FILE_SUCCESS;
}

CUfileError_t cuFileBatchIOSubmit(CUfileBatchHandle_t batch_idp, unsigned nr,
                                  CUfileIOParams_t *iocbp, unsigned flags)
{
    struct batch *batch = batch_idp;
    if (flags || nr == 0 || nr > batch->capacity - batch->count) {
        breach("%s of %u entries with flags %u, to a batch with room for %u", __func__, nr, flags,
               batch->capacity - batch->count);
        return STATUS(CU_FILE_BATCH_FULL);
    }
    const bool tops_up = batch->count > 0;
    CUfileOpError status = CU_FILE_SUCCESS;
    for (unsigned i = 0; i < nr && status == CU_FILE_SUCCESS; i++)
        status = add_entry(batch, &iocbp[i]);
    if (tops_up && holds_both_kinds(batch))
        breach("topping up a batch with entries of both kinds, which hangs the real library");
    return STATUS(status);
}

static unsigned draw(struct batch *batch, unsigned below)
{
    return (unsigned)(mix64(++batch->draws) % below);
}

static CUfileIOEvents_t complete_any(struct batch *batch)
{
    struct entry *slot = &batch->entries[draw(batch, batch->count)];
    const struct entry entry = *slot;
    *slot = batch->entries[--batch->count];
    if (entry.parameters->mode != CUFILE_BATCH)
        breach("a batch's parameters were given up before it completed");
    const ssize_t count = request_move(&entry.request, entry.route, true);
    finish(&entry);
    return (CUfileIOEvents_t){entry.cookie, count < 0 ? CUFILE_FAILED : CUFILE_COMPLETE,
                              (size_t)count};
}

CUfileError_t cuFileBatchIOGetStatus(CUfileBatchHandle_t batch_idp, unsigned min_nr, unsigned *nr,
                                     CUfileIOEvents_t *iocbp, struct timespec *timeout)
{
    struct batch *batch = batch_idp;
    if (*nr == 0 || min_nr > *nr || min_nr > batch->count) {
        breach("%s for at least %u and at most %u events, with %u outstanding", __func__, min_nr,
               *nr, batch->count);
        return STATUS(CU_FILE_INVALID_VALUE);
    }
    const unsigned most = *nr < batch->count ? *nr : batch->count;
    /* With a timeout, fewer than min_nr may come. */
    const unsigned least = timeout && draw(batch, 8) == 0 ? 0 : min_nr;
    *nr = least + draw(batch, most - least + 1);
    for (unsigned i = 0; i < *nr; i++)
        iocbp[i] = complete_any(batch);
    return STATUS(CU_FILE_SUCCESS);
}

CUfileError_t cuFileBatchIOCancel(CUfileBatchHandle_t batch_idp)
{
    struct batch *batch = batch_idp;
    while (batch->count > 0)
        finish(&batch->entries[--batch->count]);
    return STATUS(CU_FILE_SUCCESS);
}

void cuFileBatchIODestroy(CUfileBatchHandle_t batch_idp)
{
    cuFileBatchIOCancel(batch_idp);
    free(batch_idp);
}
