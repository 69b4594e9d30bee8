/*
 * Bytes between ranks. gpuio-mpi takes these from mpi/link.c, and gpuio from no_link.c. One thread
 * calls at a time. Nothing but the first and the last two waits for another rank.
 */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

extern const bool link_has_mpi;

/* What the MPI library calls itself; "" without one. */
const char *link_library(void);

bool link_open(uint32_t *rank, uint32_t *ranks, struct error *error);
/* Takes over `bytes`, which came from malloc. */
void link_send(uint32_t to, void *bytes, size_t size_bytes);
/* A message that has arrived whole, to be freed, or NULL. A long one may be overtaken. */
void *link_receive(uint32_t *from, size_t *size_bytes);
/* Every rank must come here. */
void link_close(void);
/* Has the launcher end every rank, with this exit code. */
void link_abort(enum status status);
