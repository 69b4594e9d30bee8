/*
 * Which GPU a buffer is on. CUDA is asked only if the program has loaded it.
 *
 * The question costs more than the rest of the tracer, so answers are kept. An address can pass to
 * another GPU, or to the host, only through the kernel's driver: they hold until the next ioctl.
 */
#include "trace/preload/cufile.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/ioctl.h>

enum { ATTRIBUTE_MEMORY_TYPE = 2, ATTRIBUTE_DEVICE_ORDINAL = 9, MEMORY_TYPE_DEVICE = 2 };
enum { ANSWER_BITS = 10, NVIDIA_IOCTL_TYPE = 'F' };

/* An address, above a byte that holds its GPU. */
static _Atomic uint64_t answers[1 << ANSWER_BITS];
static _Atomic bool has_answers, sees_driver;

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

static int8_t ask_cuda(const void *address)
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

int8_t gpu_of(const void *address)
{
    const uint64_t key = (uint64_t)(uintptr_t)address << CHAR_BIT;
    _Atomic uint64_t *slot = &answers[hash_bits((uintptr_t)address, ANSWER_BITS)];
    const uint64_t answer = *slot;
    if (key && (answer ^ key) <= UINT8_MAX)
        return (int8_t)answer;
    const int8_t gpu = ask_cuda(address);
    if (sees_driver) {
        *slot = key | (uint8_t)gpu;
        has_answers = true;
    }
    return gpu;
}

static void forget_answers(void)
{
    for (size_t i = 0; i < COUNT_OF(answers); i++)
        if (answers[i])
            answers[i] = 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's prototype */
EXPORTED int ioctl(int fd, unsigned long request, ...)
{
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (_IOC_TYPE(request) == NVIDIA_IOCTL_TYPE && !sees_driver)
        sees_driver = true;
    if (has_answers && is_recorded(CALLER))
        forget_answers();
    return NEXT(ioctl)(fd, request, argument);
}
