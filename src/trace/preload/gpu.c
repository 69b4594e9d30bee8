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
enum { ATTRIBUTE_MAPPING_SIZE = 18, ATTRIBUTE_MAPPING_BASE = 19 };
enum { ANSWER_BITS = 10, NVIDIA_IOCTL_TYPE = 'F' };

/* An address, above a byte that holds its GPU. */
static _Atomic uint64_t answers[1 << ANSWER_BITS];
static _Atomic bool has_answers, sees_driver;
static _Atomic uint64_t forgettings;

/* All of it is on one GPU. */
struct mapping {
    uint64_t base, size_bytes;
    uint64_t forgettings; /* before CUDA was asked */
    int8_t gpu;
};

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

static struct mapping ask_cuda(const void *address)
{
    static _Atomic long numbers_after[INT8_MAX + 1]; /* 1 + the number, by CUDA's ordinal */
    static const int attributes[] = {ATTRIBUTE_MEMORY_TYPE, ATTRIBUTE_DEVICE_ORDINAL,
                                     ATTRIBUTE_MAPPING_BASE, ATTRIBUTE_MAPPING_SIZE};
    const int saved_errno = errno;
    int type = 0, ordinal = -1;
    long number = TRACE_NO_GPU;
    struct mapping mapping = {.forgettings = forgettings};
    void *values[] = {&type, &ordinal, &mapping.base, &mapping.size_bytes};
    attributes_function *ask = find_attributes();
    /* Before CUDA 11.7 a driver knows only the first two. */
    if ((ask(COUNT_OF(values), attributes, values, address) == 0 ||
         ask(2, attributes, values, address) == 0) &&
        type == MEMORY_TYPE_DEVICE && ordinal >= 0 && ordinal <= INT8_MAX) {
        if (!numbers_after[ordinal])
            numbers_after[ordinal] = 1 + machine_number(ordinal);
        number = numbers_after[ordinal] - 1;
    }
    errno = saved_errno;
    mapping.gpu = (int8_t)(number >= 0 && number <= INT8_MAX ? number : TRACE_NO_GPU);
    return mapping;
}

int8_t gpu_of(const void *address)
{
    static _Thread_local struct mapping latest __attribute__((tls_model("initial-exec")));
    if ((uintptr_t)address - latest.base < latest.size_bytes && latest.forgettings == forgettings)
        return latest.gpu;
    const uint64_t key = (uint64_t)(uintptr_t)address << CHAR_BIT;
    _Atomic uint64_t *slot = &answers[hash_bits((uintptr_t)address, ANSWER_BITS)];
    const uint64_t answer = *slot;
    if (key && (answer ^ key) <= UINT8_MAX)
        return (int8_t)answer;
    const struct mapping mapping = ask_cuda(address);
    if (sees_driver) {
        latest = mapping;
        *slot = key | (uint8_t)mapping.gpu;
        has_answers = true;
    }
    return mapping.gpu;
}

static void forget_answers(void)
{
    forgettings++;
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
