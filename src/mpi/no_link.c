/* Without MPI a process is the only rank, and has nobody to write to. */
#include "mpi/link.h"

#include <stdlib.h>

const bool link_has_mpi = false;

const char *link_library(void)
{
    return "";
}

bool link_open(uint32_t *rank, uint32_t *ranks, struct error *error)
{
    (void)error;
    *rank = 0;
    *ranks = 1;
    return true;
}

void link_send(uint32_t to, void *bytes, size_t size_bytes)
{
    (void)to, (void)size_bytes;
    free(bytes);
}

void *link_receive(uint32_t *from, size_t *size_bytes)
{
    *from = 0;
    *size_bytes = 0;
    return NULL;
}

void link_close(void)
{
}

void link_abort(enum status status)
{
    (void)status;
}
