/* No collective and no blocking call: they spin, and never return once a rank has stopped. */
#include "mpi/link.h"

#include "base/alloc.h"

#include <mpi.h>
#include <stdlib.h>

const bool link_has_mpi = true;

struct transfer {
    struct transfer *next;
    MPI_Request request;
    void *bytes;
    int size_bytes, peer;
};

static struct transfer *sending, *receiving;

const char *link_library(void)
{
    static char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = 0;
    MPI_Get_library_version(text, &length);
    return text;
}

bool link_open(uint32_t *rank, uint32_t *ranks, struct error *error)
{
    int threading = 0, own = 0, count = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &own);
    MPI_Comm_size(MPI_COMM_WORLD, &count);
    /* A rank that cannot be reached is found by its silence, after the result is saved. */
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    *rank = (uint32_t)own;
    *ranks = (uint32_t)count;
    return threading >= MPI_THREAD_SERIALIZED ||
           fail(error, STATUS_UNAVAILABLE,
                "this MPI lacks MPI_THREAD_SERIALIZED; build gpuio-mpi with another");
}

static struct transfer *add_transfer(struct transfer **list, void *bytes, int size_bytes, int peer)
{
    struct transfer *transfer = xcalloc(1, sizeof *transfer);
    *transfer = (struct transfer){*list, MPI_REQUEST_NULL, bytes, size_bytes, peer};
    return *list = transfer;
}

/* Takes the transfer off its list if it is over, whether or not it `worked`. */
static struct transfer *take_if_over(struct transfer **at, bool *worked)
{
    struct transfer *transfer = *at;
    int over = 0;
    *worked = MPI_Test(&transfer->request, &over, MPI_STATUS_IGNORE) == MPI_SUCCESS;
    if (*worked && !over)
        return NULL;
    *at = transfer->next;
    return transfer;
}

static void free_transfer(struct transfer *transfer)
{
    free(transfer->bytes);
    free(transfer);
}

void link_send(uint32_t to, void *bytes, size_t size_bytes)
{
    struct transfer *transfer = add_transfer(&sending, bytes, (int)size_bytes, (int)to);
    MPI_Isend(bytes, transfer->size_bytes, MPI_BYTE, transfer->peer, 0, MPI_COMM_WORLD,
              &transfer->request);
}

static void forget_sent(void)
{
    for (struct transfer **at = &sending; *at;) {
        bool worked = false;
        struct transfer *over = take_if_over(at, &worked);
        if (over)
            free_transfer(over);
        else
            at = &(*at)->next;
    }
}

static void start_receiving(void)
{
    int found = 0, size_bytes = 0;
    MPI_Message message;
    MPI_Status status;
    /* A probe that finds nothing moves the library on, so a second may find what has arrived. */
    for (int tries = 0; tries < 2 && !found; tries++)
        MPI_Improbe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, &message, &status);
    if (!found)
        return;
    MPI_Get_count(&status, MPI_BYTE, &size_bytes);
    struct transfer *transfer =
        add_transfer(&receiving, xcalloc(1, (size_t)size_bytes), size_bytes, status.MPI_SOURCE);
    MPI_Imrecv(transfer->bytes, size_bytes, MPI_BYTE, &message, &transfer->request);
}

void *link_receive(uint32_t *from, size_t *size_bytes)
{
    start_receiving();
    for (struct transfer **at = &receiving; *at;) {
        bool worked = false;
        struct transfer *over = take_if_over(at, &worked);
        if (over && worked) {
            void *bytes = over->bytes;
            *from = (uint32_t)over->peer;
            *size_bytes = (size_t)over->size_bytes;
            free(over);
            return bytes;
        }
        if (over)
            free_transfer(over);
        else
            at = &(*at)->next;
    }
    forget_sent();
    return NULL;
}

void link_close(void)
{
    forget_sent();
    MPI_Finalize();
}

void link_abort(enum status status)
{
    MPI_Abort(MPI_COMM_WORLD, (int)status);
}
