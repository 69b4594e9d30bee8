/*
 * Device and pinned memory. A device address lies in a mapping with no access, and its bytes lie
 * elsewhere: the host faults on it, and pread fails with EFAULT.
 */
#include "cuda_inside.h"

#include "base/arith.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { GRANULE_BYTES = 2 << 20 };

enum region_kind { REGION_DEVICE, REGION_VMM, REGION_HOST_ALLOCATED, REGION_HOST_REGISTERED };

/* The bytes behind device memory, kept by their handle and by each mapping. */
struct backing {
    uint8_t *bytes;
    size_t size_bytes;
    CUcontext context;
    atomic_int references;
};

struct region {
    struct region *next;
    enum region_kind kind;
    uint8_t *start;
    size_t size_bytes;
    struct backing *backing; /* NULL for host memory */
    bool lacks_access;       /* mapped, but not yet given to cuMemSetAccess */
    int holds;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct region *regions;

static void *map(size_t size_bytes, int protection)
{
    void *start =
        mmap(NULL, size_bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

/* The driver's allocations begin on a GPU page, and libcufile chooses its path by that. */
static uint8_t *map_device_addresses(size_t size_bytes)
{
    enum { GPU_PAGE_BYTES = 64 << 10 };
    uint8_t *room = map(size_bytes + GPU_PAGE_BYTES, PROT_NONE);
    const size_t lead_bytes = -(uintptr_t)room % GPU_PAGE_BYTES;
    const size_t end = lead_bytes + round_up(size_bytes, (size_t)getpagesize());
    munmap(room, lead_bytes);
    munmap(room + end, GPU_PAGE_BYTES - lead_bytes);
    return room + lead_bytes;
}

static struct backing *backing_create(CUcontext context, size_t size_bytes)
{
    const uint64_t used_bytes = atomic_fetch_add(&context->allocated_bytes, size_bytes);
    const bool fits = used_bytes + size_bytes <= fake_gpu_memory_bytes();
    uint8_t *bytes = fits ? map(size_bytes, PROT_READ | PROT_WRITE) : NULL;
    if (!bytes) {
        context->allocated_bytes -= size_bytes;
        return NULL;
    }
    struct backing *backing = malloc(sizeof *backing);
    *backing = (struct backing){bytes, size_bytes, context, 1};
    return backing;
}

static void backing_release(struct backing *backing)
{
    if (--backing->references > 0)
        return;
    backing->context->allocated_bytes -= backing->size_bytes;
    munmap(backing->bytes, backing->size_bytes);
    free(backing);
}

/* The link to a region that overlaps the range, or the list's last link. Hold the lock. */
static struct region **find(const void *address, size_t size_bytes)
{
    const uintptr_t start = (uintptr_t)address;
    struct region **link = &regions;
    while (*link && (start >= (uintptr_t)(*link)->start + (*link)->size_bytes ||
                     start + size_bytes <= (uintptr_t)(*link)->start))
        link = &(*link)->next;
    return link;
}

static bool is_in_use(const void *address, size_t size_bytes)
{
    pthread_mutex_lock(&lock);
    const bool found = *find(address, size_bytes) != NULL;
    pthread_mutex_unlock(&lock);
    return found;
}

static CUresult region_add(struct region region)
{
    pthread_mutex_lock(&lock);
    region.next = regions;
    regions = malloc(sizeof *regions);
    *regions = region;
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

static CUresult region_remove(const void *start, enum region_kind kind, const char *call)
{
    pthread_mutex_lock(&lock);
    struct region **link = find(start, 1);
    struct region *region = *link;
    const char *problem = NULL;
    if (!region || region->start != start || region->kind != kind)
        problem = "an address that the matching call did not give";
    else if (region->holds)
        problem = "memory that is still registered with cuFile";
    else
        *link = region->next;
    pthread_mutex_unlock(&lock);
    if (problem) {
        breach("%s of %s", call, problem);
        return CUDA_ERROR_INVALID_VALUE;
    }
    if (region->backing)
        backing_release(region->backing);
    if (kind == REGION_DEVICE || kind == REGION_HOST_ALLOCATED)
        munmap(region->start, region->size_bytes);
    free(region);
    return CUDA_SUCCESS;
}

static struct place place_in(const struct region *region, const uint8_t *address, size_t size_bytes)
{
    if (!region)
        return (struct place){.kind = PLACE_PAGEABLE, .bytes = (uint8_t *)address};
    if (address < region->start || region->lacks_access ||
        size_bytes > region->size_bytes - (size_t)(address - region->start))
        return (struct place){.kind = PLACE_INVALID};
    if (!region->backing)
        return (struct place){.kind = PLACE_PINNED, .bytes = (uint8_t *)address};
    return (struct place){PLACE_DEVICE, region->backing->bytes + (address - region->start),
                          region->backing->context};
}

struct place standin_locate(const void *address, size_t size_bytes, const char *call)
{
    pthread_mutex_lock(&lock);
    const struct place place =
        place_in(*find(address, size_bytes ? size_bytes : 1), address, size_bytes);
    pthread_mutex_unlock(&lock);
    if (place.kind == PLACE_INVALID)
        breach("%s: %zu bytes at %p leave their allocation, or lack cuMemSetAccess", call,
               size_bytes, address);
    return place;
}

CUresult cuMemGetAddressRange(CUdeviceptr *pbase, size_t *psize, CUdeviceptr dptr)
{
    pthread_mutex_lock(&lock);
    const struct region *region = *find(as_pointer(dptr), 1);
    if (region && pbase)
        *pbase = (uintptr_t)region->start;
    if (region && psize)
        *psize = region->size_bytes;
    pthread_mutex_unlock(&lock);
    return region ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

void standin_hold_memory(const void *address, int change)
{
    pthread_mutex_lock(&lock);
    struct region *region = *find(address, 1);
    if (region)
        region->holds += change;
    pthread_mutex_unlock(&lock);
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    CUcontext context = standin_current_context(__func__);
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (bytesize == 0)
        return CUDA_ERROR_INVALID_VALUE;
    struct region region = {.kind = REGION_DEVICE, .size_bytes = bytesize};
    region.backing = backing_create(context, bytesize);
    if (!region.backing)
        return CUDA_ERROR_OUT_OF_MEMORY;
    region.start = map_device_addresses(bytesize);
    *dptr = (uintptr_t)region.start;
    return region_add(region);
}

CUresult cuMemFree(CUdeviceptr dptr)
{
    if (!standin_current_context(__func__))
        return CUDA_ERROR_INVALID_CONTEXT;
    return region_remove(as_pointer(dptr), REGION_DEVICE, __func__);
}

static CUresult check_pinning(size_t size_bytes, const char *call)
{
    if (!standin_current_context(call))
        return CUDA_ERROR_INVALID_CONTEXT;
    if (size_bytes == 0)
        return CUDA_ERROR_INVALID_VALUE;
    const bool too_large = size_bytes >> 20 > setting("PIN_LIMIT_MIB", UINT64_MAX);
    return setting("PIN_FAILS", 0) || too_large ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags)
{
    (void)Flags;
    const CUresult result = check_pinning(bytesize, __func__);
    if (result != CUDA_SUCCESS)
        return result;
    *pp = map(bytesize, PROT_READ | PROT_WRITE);
    if (!*pp)
        return CUDA_ERROR_OUT_OF_MEMORY;
    return region_add(
        (struct region){.kind = REGION_HOST_ALLOCATED, .start = *pp, .size_bytes = bytesize});
}

CUresult cuMemFreeHost(void *p)
{
    if (!standin_current_context(__func__))
        return CUDA_ERROR_INVALID_CONTEXT;
    return region_remove(p, REGION_HOST_ALLOCATED, __func__);
}

CUresult cuMemHostRegister(void *p, size_t bytesize, unsigned Flags)
{
    (void)Flags;
    const CUresult result = check_pinning(bytesize, __func__);
    if (result != CUDA_SUCCESS)
        return result;
    if (is_in_use(p, bytesize)) {
        breach("%s of memory that is pinned already", __func__);
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    }
    return region_add(
        (struct region){.kind = REGION_HOST_REGISTERED, .start = p, .size_bytes = bytesize});
}

CUresult cuMemHostUnregister(void *p)
{
    if (!standin_current_context(__func__))
        return CUDA_ERROR_INVALID_CONTEXT;
    return region_remove(p, REGION_HOST_REGISTERED, __func__);
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *pdptr, void *p, unsigned Flags)
{
    if (!standin_current_context(__func__))
        return CUDA_ERROR_INVALID_CONTEXT;
    if (Flags || standin_locate(p, 1, __func__).kind != PLACE_PINNED) {
        breach("%s needs pinned memory and no flags", __func__);
        return CUDA_ERROR_INVALID_VALUE;
    }
    *pdptr = (uintptr_t)p;
    return CUDA_SUCCESS;
}

static CUcontext context_of_properties(const CUmemAllocationProp *properties, const char *call)
{
    if (properties->type == CU_MEM_ALLOCATION_TYPE_PINNED &&
        properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE)
        return context_of_device(properties->location.id, call);
    breach("%s needs pinned memory on a device", call);
    return NULL;
}

static bool check_granules(size_t size_bytes, const char *call)
{
    if (size_bytes && size_bytes % GRANULE_BYTES == 0)
        return true;
    breach("%s: %zu bytes are no multiple of the granularity", call, size_bytes);
    return false;
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *prop,
                                       CUmemAllocationGranularity_flags option)
{
    (void)option;
    *granularity = GRANULE_BYTES;
    return context_of_properties(prop, __func__) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *prop, unsigned long long flags)
{
    CUcontext context = context_of_properties(prop, __func__);
    if (!context || !check_granules(size, __func__) || flags)
        return CUDA_ERROR_INVALID_VALUE;
    *handle = (uintptr_t)backing_create(context, size);
    return *handle ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    backing_release(as_pointer(handle));
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr addr,
                             unsigned long long flags)
{
    (void)alignment, (void)addr;
    if (!check_granules(size, __func__) || flags)
        return CUDA_ERROR_INVALID_VALUE;
    *ptr = (uintptr_t)map(size, PROT_NONE);
    return *ptr ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemAddressFree(CUdeviceptr ptr, size_t size)
{
    const bool mapped = is_in_use(as_pointer(ptr), size);
    if (mapped)
        breach("%s before cuMemUnmap", __func__);
    if (mapped || !check_granules(size, __func__))
        return CUDA_ERROR_INVALID_VALUE;
    munmap(as_pointer(ptr), size);
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags)
{
    struct backing *backing = as_pointer(handle);
    if (offset || flags || size != backing->size_bytes || is_in_use(as_pointer(ptr), size)) {
        breach("%s must map a whole allocation at a free address, with no flags", __func__);
        return CUDA_ERROR_INVALID_VALUE;
    }
    backing->references++;
    return region_add((struct region){.kind = REGION_VMM,
                                      .start = as_pointer(ptr),
                                      .size_bytes = size,
                                      .backing = backing,
                                      .lacks_access = true});
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size)
{
    if (!check_granules(size, __func__))
        return CUDA_ERROR_INVALID_VALUE;
    return region_remove(as_pointer(ptr), REGION_VMM, __func__);
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *desc, size_t count)
{
    pthread_mutex_lock(&lock);
    struct region *region = *find(as_pointer(ptr), size);
    const bool valid = region && region->kind == REGION_VMM && region->size_bytes == size &&
                       count > 0 && desc->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE &&
                       desc->location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
                       desc->location.id == region->backing->context->ordinal;
    if (valid)
        region->lacks_access = false;
    pthread_mutex_unlock(&lock);
    if (valid)
        return CUDA_SUCCESS;
    breach("%s must open a whole mapping to its own device", __func__);
    return CUDA_ERROR_INVALID_VALUE;
}
