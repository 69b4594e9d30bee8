/* `io_loop CALL FILE` makes many small reads, and prints the nanoseconds of one and their count. */
#include "trace/preload/cufile.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { ROUNDS = 1 << 13, PAUSED_ROUNDS = 1 << 6, DEPTH = 128, SIZE = 512 };
enum { PAUSE_NS = 110 * 1000, STRIDE_BYTES = 4096 };

static char buffer[SIZE], *gpu_buffer;
static struct cufile_description file = {.type = CUFILE_HANDLE_IS_FD};
static void *handle, *batch;
static uint64_t paused_calls_ns;

static bool round_of_pread(void)
{
    bool ok = true;
    for (off_t i = 0; i < DEPTH; i++)
        ok &= pread(file.fd, buffer, SIZE, i * SIZE) == SIZE;
    return ok;
}

static bool round_of_read(void)
{
    bool ok = lseek(file.fd, 0, SEEK_SET) == 0;
    for (off_t i = 0; i < DEPTH; i++)
        ok &= read(file.fd, buffer, SIZE) == SIZE;
    return ok;
}

static bool round_of_shared_read(void)
{
    static bool shared;
    shared = shared || dup(file.fd) >= 0;
    return round_of_read();
}

static bool round_of_turns(void)
{
    static int twin;
    twin = twin ? twin : dup(file.fd);
    bool ok = lseek(file.fd, 0, SEEK_SET) == 0;
    for (off_t i = 0; i < DEPTH; i++)
        ok &= read(i % 2 ? twin : file.fd, buffer, SIZE) == SIZE;
    return ok;
}

static bool round_of_paused_read(void)
{
    bool ok = lseek(file.fd, 0, SEEK_SET) == 0;
    for (off_t i = 0; i < DEPTH; i++) {
        for (const uint64_t end_ns = clock_ns() + PAUSE_NS; clock_ns() < end_ns;)
            continue;
        const uint64_t start_ns = clock_ns();
        ok &= read(file.fd, buffer, SIZE) == SIZE;
        paused_calls_ns += clock_ns() - start_ns;
    }
    return ok;
}

static bool round_of_cufile(void)
{
    bool ok = true;
    for (off_t i = 0; i < DEPTH; i++)
        ok &= cuFileRead(handle, buffer, SIZE, i * SIZE, 0) == SIZE;
    return ok;
}

/* NULL without a GPU. */
static char *allocate_on_gpu(void)
{
    void *cuda = dlopen("libcuda.so.1", RTLD_NOW), *context;
    char *memory;
    if (!cuda || ((int (*)(unsigned))dlsym(cuda, "cuInit"))(0) ||
        ((int (*)(void **, int))dlsym(cuda, "cuDevicePrimaryCtxRetain"))(&context, 0) ||
        ((int (*)(void *))dlsym(cuda, "cuCtxSetCurrent"))(context) ||
        ((int (*)(char **, size_t))dlsym(cuda, "cuMemAlloc_v2"))(&memory, (size_t)ROUNDS * DEPTH * STRIDE_BYTES))
        return NULL;
    return memory;
}

static bool round_of_unregistered(void)
{
    bool ok = true;
    for (off_t i = 0; i < DEPTH; i++)
        ok &= cuFileRead(handle, gpu_buffer + i * SIZE, SIZE, i * SIZE, 0) == SIZE;
    return ok;
}

static bool round_of_first_use(void)
{
    bool ok = true;
    for (off_t i = 0; i < DEPTH; i++, gpu_buffer += STRIDE_BYTES)
        ok &= cuFileRead(handle, gpu_buffer, SIZE, i * SIZE, 0) == SIZE;
    return ok;
}

static bool round_of_stream(void)
{
    bool ok = true;
    for (off_t i = 0; i < DEPTH; i++)
        ok &= !cuFileReadAsync(handle, buffer, &(size_t){SIZE}, &(off_t){i * SIZE}, &(off_t){0},
                               &(ssize_t){0}, NULL)
                   .code;
    return ok;
}

static bool round_of_batch(void)
{
    static struct cufile_batch_entry entries[DEPTH];
    static struct cufile_batch_outcome outcomes[DEPTH];
    for (off_t i = 0; i < DEPTH; i++)
        entries[i] = (struct cufile_batch_entry){1, buffer, i * SIZE, 0, SIZE, handle, 0, &entries[i]};
    return !cuFileBatchIOSubmit(batch, DEPTH, entries, 0).code &&
           !cuFileBatchIOGetStatus(batch, DEPTH, &(unsigned){DEPTH}, outcomes, NULL).code;
}

static uint64_t cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return timespec_ns(now);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        bool (*round)(void);
    } calls[] = {{"pread", round_of_pread},
                 {"read", round_of_read},
                 {"read-after-dup", round_of_shared_read},
                 {"read-after-pause", round_of_paused_read},
                 {"read-in-turns", round_of_turns},
                 {"cuFileRead", round_of_cufile},
                 {"unregistered", round_of_unregistered},
                 {"unregistered-new", round_of_first_use},
                 {"cuFileReadAsync", round_of_stream},
                 {"cuFileBatchIOSubmit", round_of_batch}};
    for (size_t i = 0; argc == 3 && i < COUNT_OF(calls); i++) {
        if (strcmp(argv[1], calls[i].name) != 0)
            continue;
        if (strstr(calls[i].name, "unregistered") && !(gpu_buffer = allocate_on_gpu()))
            return 3;
        file.fd = open(argv[2], O_RDONLY);
        cuFileHandleRegister(&handle, &file);
        cuFileBufRegister(buffer, SIZE, 0);
        cuFileBatchIOSetUp(&batch, DEPTH);
        const int rounds = calls[i].round == round_of_paused_read ? PAUSED_ROUNDS : ROUNDS;
        for (int round = 0; round < PAUSED_ROUNDS; round++) /* the trace's first chunks are small */
            round_of_pread();
        const uint64_t start_ns = cpu_ns();
        for (int round = 0; round < rounds; round++)
            if (!calls[i].round())
                return 1;
        const uint64_t spent_ns = paused_calls_ns ? paused_calls_ns : cpu_ns() - start_ns;
        printf("%.0f %d\n", (double)spent_ns / rounds / DEPTH, rounds * DEPTH);
        return 0;
    }
    return 2;
}
