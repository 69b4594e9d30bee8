/* Which GPU a buffer is on. CUDA is asked only if the program has loaded it. */
#include "trace/preload/cufile.h"

#include <errno.h>
#include <stdlib.h>

enum { ATTRIBUTE_MEMORY_TYPE = 2, ATTRIBUTE_DEVICE_ORDINAL = 9, MEMORY_TYPE_DEVICE = 2 };

typedef int attributes_function(unsigned count, const int *attributes, void **values,
                                const void *address);

static int no_attributes(void)
{
    return 1;
}

static attributes_function *find_attributes(void)
{
    static void *_Atomic function;
    if (!function) {
        void *found = find_next("cuPointerGetAttributes");
        if (!found)
            found = find_in_loaded("libcuda.so", "cuPointerGetAttributes");
        function = found ? found : (void *)no_attributes;
    }
    return (attributes_function *)function;
}

/* Ranks that see one GPU each would otherwise all be on GPU 0. */
static long machine_number(int ordinal)
{
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    for (int position = 0; list && *list; position++) {
        char *end;
        const long number = strtol(list, &end, 10);
        if (end == list || (*end && *end != ','))
            break;
        if (position == ordinal)
            return number;
        list = *end ? end + 1 : end;
    }
    return ordinal;
}

int8_t gpu_of(const void *address)
{
    static _Atomic long numbers_after[INT8_MAX + 1]; /* 1 + the number, by CUDA's ordinal */
    static const int attributes[] = {ATTRIBUTE_MEMORY_TYPE, ATTRIBUTE_DEVICE_ORDINAL};
    const int saved_errno = errno;
    int type = 0, ordinal = -1;
    long number = TRACE_NO_GPU;
    if (find_attributes()(2, attributes, (void *[]){&type, &ordinal}, address) == 0 &&
        type == MEMORY_TYPE_DEVICE && ordinal >= 0 && ordinal <= INT8_MAX) {
        if (!numbers_after[ordinal])
            numbers_after[ordinal] = 1 + machine_number(ordinal);
        number = numbers_after[ordinal] - 1;
    }
    errno = saved_errno;
    return (int8_t)(number >= 0 && number <= INT8_MAX ? number : TRACE_NO_GPU);
}
