/* libcufile's batches. A request lasts from its submission until the program is told of its end. */
#include "trace/preload/cufile.h"
#include "trace/preload/registry.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* The requests in flight. The cookies lie apart, to be searched quickly. */
struct batch {
    pthread_mutex_t lock; /* one thread may submit while another waits */
    size_t capacity, first, end;
    void **cookies;
    struct trace_event events[];
};

static struct registry batches;

static struct batch *batch_of(const void *handle)
{
    return (struct batch *)(uintptr_t)registry_get(&batches, handle, 0); /* NOLINT(*int-to-ptr) */
}

struct cufile_status cuFileBatchIOSetUp(void **handle, unsigned capacity)
{
    const struct cufile_status status = CUFILE_CALL(cuFileBatchIOSetUp, handle, capacity);
    if (status.code || !is_recorded(CALLER))
        return status;
    /* Twice the room, so that the window seldom has to move back. */
    const size_t slots = 2 * (size_t)capacity;
    struct batch *batch =
        malloc(sizeof *batch + slots * (sizeof *batch->events + sizeof *batch->cookies));
    if (!batch)
        return status;
    *batch = (struct batch){.lock = PTHREAD_MUTEX_INITIALIZER,
                            .capacity = slots,
                            .cookies = (void **)&batch->events[slots]};
    if (!registry_put(&batches, *handle, (uintptr_t)batch))
        free(batch);
    return status; /* NOLINT(*Malloc): the registry has it */
}

static void move(struct batch *batch, size_t to, size_t from, size_t count)
{
    memmove(&batch->cookies[to], &batch->cookies[from], count * sizeof *batch->cookies);
    memmove(&batch->events[to], &batch->events[from], count * sizeof *batch->events);
}

static void add(struct batch *batch, const struct cufile_batch_entry *entry, uint64_t start_ns)
{
    if (batch->end == batch->capacity) {
        if (batch->first == 0) { /* the program never asks how its requests ended */
            batch->first++;
            record_drop(1);
        }
        move(batch, 0, batch->first, batch->end - batch->first);
        batch->end -= batch->first;
        batch->first = 0;
    }
    struct trace_event *event = &batch->events[batch->end];
    *event = cufile_transfer(entry->opcode == CUFILE_OPCODE_WRITE ? TRACE_WRITE : TRACE_READ,
                             TRACE_CUFILE_BATCH, entry->handle, entry->base, entry->size,
                             entry->file_offset, entry->buffer_offset);
    event->start_ns = start_ns;
    batch->cookies[batch->end++] = entry->cookie;
}

/* Records the request, and fills its place with the oldest. */
static void finish(struct batch *batch, size_t at, int64_t result, uint64_t end_ns)
{
    struct trace_event *event = &batch->events[at];
    event->duration_ns = end_ns > event->start_ns ? end_ns - event->start_ns : 0;
    event->result = result;
    record_event(event);
    *event = batch->events[batch->first];
    batch->cookies[at] = batch->cookies[batch->first++];
}

struct cufile_status cuFileBatchIOSubmit(void *handle, unsigned count,
                                         struct cufile_batch_entry *entries, unsigned flags)
{
    if (!is_recorded(CALLER) || !entries)
        return CUFILE_CALL(cuFileBatchIOSubmit, handle, count, entries, flags);
    struct batch *batch = batch_of(handle);
    if (!batch || count > batch->capacity) {
        record_drop(count);
        return CUFILE_CALL(cuFileBatchIOSubmit, handle, count, entries, flags);
    }
    const uint64_t start_ns = time_ns();
    pthread_mutex_lock(&batch->lock);
    for (unsigned i = 0; i < count; i++)
        add(batch, &entries[i], start_ns);
    pthread_mutex_unlock(&batch->lock);
    const struct cufile_status status =
        CUFILE_CALL(cuFileBatchIOSubmit, handle, count, entries, flags);
    if (!status.code)
        return status;
    pthread_mutex_lock(&batch->lock);
    for (size_t at = batch->first; at < batch->end; at++)
        if (batch->events[at].start_ns == start_ns)
            finish(batch, at, -status.code, time_ns());
    pthread_mutex_unlock(&batch->lock);
    return status;
}

static int64_t result_of(const struct cufile_batch_outcome *outcome)
{
    if (outcome->status == CUFILE_ENTRY_COMPLETE || outcome->result < 0)
        return outcome->result;
    return outcome->status == CUFILE_ENTRY_CANCELED  ? -ECANCELED
           : outcome->status == CUFILE_ENTRY_TIMEOUT ? -ETIMEDOUT
           : outcome->status == CUFILE_ENTRY_INVALID ? -EINVAL
                                                     : -EIO;
}

/* Cookies need not differ; among equal ones, a request of the size that was moved is preferred. */
static size_t match(const struct batch *batch, const struct cufile_batch_outcome *outcome)
{
    size_t found = batch->end;
    for (size_t at = batch->first; at < batch->end; at++) {
        if (batch->cookies[at] != outcome->cookie)
            continue;
        if (batch->events[at].size_bytes == (uint64_t)outcome->result)
            return at;
        if (found == batch->end)
            found = at;
    }
    return found;
}

struct cufile_status cuFileBatchIOGetStatus(void *handle, unsigned least, unsigned *count,
                                            struct cufile_batch_outcome *outcomes,
                                            struct timespec *timeout)
{
    const struct cufile_status status =
        CUFILE_CALL(cuFileBatchIOGetStatus, handle, least, count, outcomes, timeout);
    struct batch *batch = batch_of(handle);
    if (status.code || !batch || !count || !*count || !outcomes || !is_recorded(CALLER))
        return status;
    pthread_mutex_lock(&batch->lock);
    const uint64_t end_ns = time_ns();
    for (const struct cufile_batch_outcome *each = outcomes; each < outcomes + *count; each++) {
        const size_t at = match(batch, each);
        if (at < batch->end && each->status != CUFILE_ENTRY_WAITING &&
            each->status != CUFILE_ENTRY_PENDING)
            finish(batch, at, result_of(each), end_ns);
    }
    pthread_mutex_unlock(&batch->lock);
    return status;
}

struct cufile_status cuFileBatchIOCancel(void *handle)
{
    const struct cufile_status status = CUFILE_CALL(cuFileBatchIOCancel, handle);
    struct batch *batch = batch_of(handle);
    if (status.code || !batch || !is_recorded(CALLER))
        return status;
    pthread_mutex_lock(&batch->lock);
    while (batch->first < batch->end)
        finish(batch, batch->first, -ECANCELED, time_ns());
    pthread_mutex_unlock(&batch->lock);
    return status;
}

/* Nobody learns how the requests that remain ended, so they count as dropped. */
void cuFileBatchIODestroy(void *handle)
{
    struct batch *batch = batch_of(handle);
    registry_remove(&batches, handle);
    CUFILE_CALL(cuFileBatchIODestroy, handle);
    if (batch)
        record_drop(batch->end - batch->first);
    free(batch);
}
