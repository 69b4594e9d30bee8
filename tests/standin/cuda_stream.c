/* Streams and events. One thread runs the work: late, in order within a stream, else at random. */
#include "cuda_inside.h"

#include "base/clock.h"
#include "base/pattern_word.h"

#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

struct operation {
    struct operation *next;
    uint64_t due_ns;
    stream_work *work;
    _Alignas(max_align_t) uint8_t argument[];
};

/* Never freed, so that a use after cuStreamDestroy can be named. */
struct CUstream_st {
    CUstream next;
    CUcontext context;
    struct operation *first, *last;
    uint64_t queued, finished;
    uint64_t clock_ns; /* only the streams' thread uses it */
    atomic_int cufile_flags;
    atomic_bool destroyed;
};

struct CUevent_st {
    CUcontext context;
    CUstream stream; /* NULL until it is recorded */
    uint64_t queued;
    unsigned flags;
    uint64_t reached_ns; /* on the stream's clock */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work_queued = PTHREAD_COND_INITIALIZER;
static pthread_cond_t work_finished = PTHREAD_COND_INITIALIZER;
static CUstream streams, running;
static uint64_t delay_limit_ns, draws;

static CUstream stream_due_first(void)
{
    CUstream best = NULL;
    for (CUstream stream = streams; stream; stream = stream->next)
        if (stream->first && (!best || stream->first->due_ns < best->first->due_ns))
            best = stream;
    return best;
}

/* Drops the lock meanwhile. */
static void run_first_operation(CUstream stream)
{
    struct operation *operation = stream->first;
    stream->first = operation->next;
    pthread_mutex_unlock(&lock);
    sleep_us(ns_until(operation->due_ns) / 1000);
    running = stream;
    if (stream->context->fault == CUDA_SUCCESS)
        stream->context->fault = operation->work(operation->argument);
    free(operation);
    pthread_mutex_lock(&lock);
    stream->finished++;
    pthread_cond_broadcast(&work_finished);
}

void standin_spend_ns(uint64_t ns)
{
    sleep_us(ns / 1000 + 1);
    running->clock_ns += ns;
}

static void *run_streams(void *unused)
{
    pthread_mutex_lock(&lock);
    for (;;) {
        CUstream stream = stream_due_first();
        if (stream)
            run_first_operation(stream);
        else
            pthread_cond_wait(&work_queued, &lock);
    }
    return unused;
}

void streams_start(void)
{
    delay_limit_ns = setting("DELAY_US", 100) * 1000;
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_streams, NULL) != 0)
        abort();
    pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* Hold the lock. */
static CUstream stream_create(CUcontext context)
{
    CUstream stream = malloc(sizeof *stream);
    *stream = (struct CUstream_st){
        .next = streams, .context = context, .cufile_flags = STREAM_UNREGISTERED};
    return streams = stream;
}

/* Locks, and gives the stream that a handle means. After a breach: NULL, and no lock. */
static CUstream lock_stream(CUstream stream, const char *call)
{
    CUcontext context = standin_current_context(call);
    if (!context)
        return NULL;
    if (stream && (stream->destroyed || stream->context != context)) {
        breach("%s on a stream that is destroyed, or of another context", call);
        return NULL;
    }
    pthread_mutex_lock(&lock);
    if (!stream && !context->null_stream)
        context->null_stream = stream_create(context);
    return stream ? stream : context->null_stream;
}

/* Whether the stream has finished its first `count` operations. Unlocks. */
static CUresult await_and_unlock(CUstream stream, uint64_t count, bool block)
{
    while (block && stream->finished < count)
        pthread_cond_wait(&work_finished, &lock);
    const bool done = stream->finished >= count;
    pthread_mutex_unlock(&lock);
    const CUresult fault = stream->context->fault;
    return fault != CUDA_SUCCESS || done ? fault : CUDA_ERROR_NOT_READY;
}

CUresult standin_enqueue(CUstream stream, stream_work *work, const void *argument,
                         size_t argument_bytes, const char *call)
{
    stream = lock_stream(stream, call);
    if (!stream)
        return CUDA_ERROR_INVALID_HANDLE;
    struct operation *operation = malloc(sizeof *operation + argument_bytes);
    operation->next = NULL;
    operation->due_ns = clock_ns() + mix64(++draws) % (delay_limit_ns + 1);
    operation->work = work;
    memcpy(operation->argument, argument, argument_bytes);
    *(stream->first ? &stream->last->next : &stream->first) = operation;
    stream->last = operation;
    stream->queued++;
    pthread_cond_signal(&work_queued);
    pthread_mutex_unlock(&lock);
    return stream->context->fault;
}

int standin_stream_flags(CUstream stream)
{
    return stream->cufile_flags;
}

void standin_set_stream_flags(CUstream stream, int flags)
{
    stream->cufile_flags = flags;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags)
{
    (void)Flags;
    CUcontext context = standin_current_context(__func__);
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    pthread_mutex_lock(&lock);
    *phStream = stream_create(context);
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream hStream)
{
    if (hStream && hStream->cufile_flags == STREAM_UNREGISTERED &&
        !atomic_exchange(&hStream->destroyed, true))
        return CUDA_SUCCESS;
    breach("%s of a stream that is null, destroyed, or still registered with cuFile", __func__);
    return CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuStreamSynchronize(CUstream hStream)
{
    CUstream stream = lock_stream(hStream, __func__);
    return stream ? await_and_unlock(stream, stream->queued, true) : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuStreamQuery(CUstream hStream)
{
    CUstream stream = lock_stream(hStream, __func__);
    return stream ? await_and_unlock(stream, stream->queued, false) : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags)
{
    CUcontext context = standin_current_context(__func__);
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    *phEvent = malloc(sizeof **phEvent);
    **phEvent = (struct CUevent_st){.context = context, .flags = Flags};
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent hEvent)
{
    free(hEvent);
    return hEvent ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

static CUresult stamp_event(const void *argument)
{
    (*(const CUevent *)argument)->reached_ns = running->clock_ns;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream)
{
    if (!(hEvent->flags & CU_EVENT_DISABLE_TIMING))
        standin_enqueue(hStream, stamp_event, &hEvent, sizeof(CUevent), __func__);
    CUstream stream = lock_stream(hStream, __func__);
    if (!stream)
        return CUDA_ERROR_INVALID_HANDLE;
    hEvent->stream = stream;
    hEvent->queued = stream->queued;
    pthread_mutex_unlock(&lock);
    if (hEvent->context == stream->context)
        return stream->context->fault;
    breach("%s of an event of another context", __func__);
    return CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuEventQuery(CUevent hEvent)
{
    if (!hEvent->stream)
        return CUDA_SUCCESS;
    pthread_mutex_lock(&lock);
    return await_and_unlock(hEvent->stream, hEvent->queued, false);
}

static void spin_us(uint64_t us)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    for (const uint64_t end_ns = timespec_ns(used) + us * NS_PER_US; timespec_ns(used) < end_ns;)
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
}

CUresult cuEventSynchronize(CUevent hEvent)
{
    /* libcufile's own events are not timed. */
    if (!(hEvent->flags & (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)))
        breach("%s spins on an event without CU_EVENT_BLOCKING_SYNC", __func__);
    if (!hEvent->stream)
        return CUDA_SUCCESS;
    spin_us(setting("EVENT_WAIT_CPU_US", 0));
    pthread_mutex_lock(&lock);
    return await_and_unlock(hEvent->stream, hEvent->queued, true);
}

/* The first version, which every driver has. */
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd);

CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd)
{
    if (!hStart->stream || hStart->stream != hEnd->stream ||
        (hStart->flags | hEnd->flags) & CU_EVENT_DISABLE_TIMING) {
        breach("%s of events that were not timed in one stream", __func__);
        return CUDA_ERROR_INVALID_HANDLE;
    }
    CUresult result = cuEventQuery(hStart);
    if (result == CUDA_SUCCESS && (result = cuEventQuery(hEnd)) == CUDA_SUCCESS)
        *pMilliseconds = (float)((double)(hEnd->reached_ns - hStart->reached_ns) / 1e6);
    return result;
}
