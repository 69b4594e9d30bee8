/* The process's tie to the trace, and each thread's writer. */
#include "trace/preload/preload.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct trace_sink sink;
static _Atomic enum { UNTRIED, OFF, ON } state;
static pid_t own_pid;
static pthread_key_t exit_key;
static _Atomic uintptr_t cufile_start, cufile_size_bytes;

static _Thread_local struct {
    struct trace_writer writer;
    unsigned cufile_depth;
    volatile bool writing;
} thread __attribute__((tls_model("initial-exec")));

/* A signal handler that interrupts the writer must not use it too. */
static bool take_writer(void)
{
    if (thread.writing)
        return false;
    thread.writing = true;
    atomic_signal_fence(memory_order_seq_cst);
    if (!thread.writer.sink) {
        thread.writer.sink = &sink;
        pthread_setspecific(exit_key, &thread);
    }
    return true;
}

static void release_writer(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    thread.writing = false;
}

static void end_thread(void *unused)
{
    (void)unused;
    if (!take_writer())
        return;
    trace_writer_close(&thread.writer);
    thread.writer = (struct trace_writer){0};
    release_writer();
}

static void before_fork(void)
{
    positions_distrust(0, UINT_MAX);
}

/* The chunk stays the parent's. */
static void begin_child(void)
{
    own_pid = getpid();
    if (!thread.writing)
        thread.writer = (struct trace_writer){0};
}

static bool attach(void)
{
    const char *text = getenv(TRACE_TICKET_VARIABLE);
    if (!text)
        return false;
    time_start();
    static struct trace_ticket ticket;
    char *path;
    ticket.session = strtoull(text, &path, 16);
    strncpy(ticket.path, path, sizeof ticket.path - 1);
    own_pid = getpid();
    return trace_sink_open(&sink, &ticket) && pthread_key_create(&exit_key, end_thread) == 0 &&
           pthread_atfork(before_fork, NULL, begin_child) == 0;
}

/* Also called by the first IO, since other libraries' constructors run before this one. */
static __attribute__((constructor, noinline)) void start(void)
{
    if (state != UNTRIED || !environ)
        return;
    state = OFF;
    const int saved_errno = errno;
    if (attach())
        state = ON;
    errno = saved_errno;
}

bool is_recorded(const void *caller)
{
    if (state == UNTRIED)
        start();
    return state == ON && !thread.cufile_depth &&
           (uintptr_t)caller - cufile_start >= cufile_size_bytes;
}

void cufile_enter(void)
{
    thread.cufile_depth++;
}

void cufile_leave(void)
{
    thread.cufile_depth--;
}

void cufile_occupies(uintptr_t start_address, size_t size_bytes)
{
    cufile_start = start_address;
    cufile_size_bytes = size_bytes;
}

uint32_t programs_started(void)
{
    return sink.header->process_count;
}

bool owns_memory(void)
{
    return getpid() == own_pid;
}

void record_drop(uint64_t count)
{
    sink.header->tallies[0].dropped += count;
}

void record_doubt(uint64_t count)
{
    sink.header->tallies[0].doubted += count;
}

void record_event(const struct trace_event *event)
{
    if (!take_writer()) {
        record_drop(1);
        return;
    }
    trace_writer_add(&thread.writer, event);
    release_writer();
}

uint32_t record_name(const char *path)
{
    if (!take_writer())
        return TRACE_NO_FILE;
    const uint32_t file = trace_writer_name(&thread.writer, path);
    release_writer();
    return file;
}
