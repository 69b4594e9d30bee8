/* Finding the functions that this library stands in front of, and standing in front of those that a
 * program finds with dlsym. */
#include "trace/preload/cufile.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>

#define CUFILE_ROW(name) {#name, (void *)(name)},
static const struct {
    const char *name;
    void *wrapper;
} traced[] = {CUFILE_TRACED(CUFILE_ROW)};

static void *_Atomic reals[CUFILE_FUNCTIONS];

typedef void *dlsym_function(void *handle, const char *name);

static dlsym_function *real_dlsym(void)
{
    static const char *const versions[] = {"GLIBC_2.2.5", "GLIBC_2.17", "GLIBC_2.34"};
    static void *_Atomic real;
    for (size_t i = 0; !real && i < COUNT_OF(versions); i++)
        real = dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    return (dlsym_function *)real;
}

static __attribute__((noinline)) void *look_up(void *handle, const char *name)
{
    void *volatile found = real_dlsym()(handle, name); /* no tail call: this is the caller */
    return found;
}

void *find_next(const char *name)
{
    const int saved_errno = errno;
    void *found = look_up(RTLD_NEXT, name);
    errno = saved_errno;
    return found;
}

struct library_search {
    const char *file_prefix;
    size_t to_skip;
    const char *path;
};

static int match_library(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    struct library_search *search = context;
    search->path = library->dlpi_name;
    return strncmp(basename(search->path), search->file_prefix, strlen(search->file_prefix)) == 0 &&
           search->to_skip-- == 0;
}

/* The library is never closed, so that the address stays good. */
void *find_in_loaded(const char *file_prefix, const char *name)
{
    for (size_t skipped = 0;; skipped++) {
        struct library_search search = {file_prefix, skipped, NULL};
        if (!dl_iterate_phdr(match_library, &search))
            return NULL;
        void *library = dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);
        void *found = library ? look_up(library, name) : NULL;
        if (found)
            return found;
    }
}

static int mark_cufile_code(struct dl_phdr_info *library, size_t size, void *function)
{
    (void)size;
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        const uintptr_t start = library->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (uintptr_t)function - start < segment->p_memsz) {
            cufile_occupies(start, segment->p_memsz);
            return true;
        }
    }
    return false;
}

/* False if the function already has another address, in a second copy of libcufile. */
static bool adopt(enum cufile_function function, void *address)
{
    void *earlier = NULL;
    if (!atomic_compare_exchange_strong(&reals[function], &earlier, address))
        return earlier == address;
    void *in_cufile = find_in_loaded("libcufile", traced[function].name);
    dl_iterate_phdr(mark_cufile_code, in_cufile ? in_cufile : address);
    return true;
}

/* RTLD_NEXT misses a libcufile that came in with a plug-in, such as a module of Python. */
static void *find_real(enum cufile_function function)
{
    void *found = find_next(traced[function].name);
    if (!found)
        found = find_in_loaded("libcufile", traced[function].name);
    if (found)
        adopt(function, found);
    return found;
}

enum { CUFILE_NOT_INITIALIZED = 5001 };

static struct cufile_status absent_call(void)
{
    return (struct cufile_status){CUFILE_NOT_INITIALIZED, 0};
}

static ssize_t absent_transfer(void)
{
    return -CUFILE_NOT_INITIALIZED;
}

void *cufile_real(enum cufile_function function)
{
    if (reals[function] || find_real(function))
        return reals[function];
    return function == INDEX_cuFileRead || function == INDEX_cuFileWrite ? (void *)absent_transfer
                                                                         : (void *)absent_call;
}

/* Finding the wrapper must not make a program believe that libcufile is loaded. */
static __attribute__((noinline)) void *look_up_traced(void *handle, enum cufile_function function)
{
    void *found = look_up(handle, traced[function].name);
    const bool is_wrapper = found == traced[function].wrapper;
    if (is_wrapper && !find_real(function))
        return find_next(traced[function].name); /* NULL, with a message for dlerror */
    if (!found)
        return NULL;
    if (is_wrapper || (handle != RTLD_DEFAULT && adopt(function, found)))
        found = traced[function].wrapper;
    dlerror();
    return found;
}

/* libc tells who calls it by the return address, which decides what RTLD_NEXT and RTLD_DEFAULT
 * mean. So this ends in a jump, not a call: the library is always built with optimisation. */
EXPORTED void *dlsym(void *handle, const char *name)
{
    if (handle != RTLD_NEXT && strncmp(name, "cuFile", strlen("cuFile")) == 0)
        for (enum cufile_function function = 0; function < CUFILE_FUNCTIONS; function++)
            if (strcmp(name, traced[function].name) == 0)
                return look_up_traced(handle, function);
    return real_dlsym()(handle, name);
}
