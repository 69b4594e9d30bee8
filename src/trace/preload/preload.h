/* What the parts of the preloaded library share. Nothing on the path of a POSIX call may take a
 * lock or use the heap: it can run in a signal handler, or between fork and exec. */
#pragma once

#include "base/clock.h"
#include "trace/writer.h"

#include <sys/types.h>

#define EXPORTED __attribute__((visibility("default")))
#define CALLER __builtin_return_address(0)

/* Whether a call from that address is the program's own, and not made for it by libcufile. */
bool is_recorded(const void *caller);
/* Calls from this thread are libcufile's until the matching leave. */
void cufile_enter(void);
void cufile_leave(void);
/* So are those from this code, on any thread. */
void cufile_occupies(uintptr_t start, size_t size_bytes);

void time_start(void);
/* clock_ns() to within a microsecond, and never earlier than this thread's last. */
uint64_t time_ns(void);

/* A call that has just returned, with no file and no GPU. */
static inline struct trace_event call_ended(enum trace_op op, enum trace_api api, uint64_t start_ns,
                                            int64_t result)
{
    return (struct trace_event){.start_ns = start_ns,
                                .duration_ns = time_ns() - start_ns,
                                .result = result,
                                .file = TRACE_NO_FILE,
                                .gpu = TRACE_NO_GPU,
                                .op = (uint8_t)op,
                                .api = (uint8_t)api};
}

void record_event(const struct trace_event *event);
uint32_t record_name(const char *path);
void record_drop(uint64_t count);
/* So many events that are already recorded may have wrong offsets. */
void record_doubt(uint64_t count);
/* By any process that writes to this file of the trace. */
uint32_t programs_started(void);
/* False in a child of vfork, which has its parent's memory but descriptors of its own. */
bool owns_memory(void);

static inline void raise_to(_Atomic unsigned *highest, unsigned value)
{
    for (unsigned seen = *highest; seen < value;)
        if (atomic_compare_exchange_weak(highest, &seen, value))
            return;
}

static inline uint64_t hash_bits(uint64_t value, unsigned bits)
{
    return value * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

static inline bool is_unaligned(const void *buffer)
{
    return (uintptr_t)buffer % 4096 != 0;
}

/* Whether the descriptor is of a regular file or a block device, and which. Keeps errno. */
bool descriptor_file(int fd, uint32_t *file);
/* The same, of one that is about to be closed: false if nothing was recorded of it. */
bool descriptor_known_file(int fd, uint32_t *file);
bool descriptor_appends(int fd);
/* Of its file; 0 if that is not known. Keeps errno. */
uint64_t descriptor_size_bytes(int fd);
void descriptors_forget(unsigned first, unsigned last);
/* The file that an open failed on; false if it is the kernel's, under /proc, /sys or /dev. */
bool path_file(int folder_fd, const char *path, uint32_t *file);

/* Where a read or write at the descriptor's own position began; -1 if it has none. */
off_t position_of_transfer(int fd, const struct trace_event *event);
/* The descriptor was just opened, and nothing else moves its position. */
void position_begin(int fd);
/* These are about to end: the offsets that were counted for them are checked. */
void positions_settle(unsigned first, unsigned last);
/* The same, since something else may now move them; they go on trial, unless they were wrong. */
void positions_distrust(unsigned first, unsigned last);
/* These numbers have passed to other descriptors. */
void positions_forget(unsigned first, unsigned last);

/* The function that the one of this name here stands in front of. */
#define NEXT(name)                                                                                 \
    __extension__({                                                                                \
        static void *_Atomic next;                                                                 \
        if (!next)                                                                                 \
            next = find_next(#name);                                                               \
        (__typeof__(&(name)))next;                                                                 \
    })
void *find_next(const char *name);
