/*
 * Messages between rank 0 and each other rank, and who is still there to get them.
 *
 * A thread sends a beat while this process lives and its main thread is not stuck in the kernel.
 * A rank whose beats stay out is lost, for good. Beats also carry the signal that a rank got.
 */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct message_head {
    enum { MESSAGE_HEARTBEAT, MESSAGE_HALT, MESSAGE_FAREWELL, MESSAGE_OFFER, MESSAGE_ANSWER } kind;
    int32_t signal;
    enum status status; /* of a farewell; of an answer, whether every rank took part */
    bool tells_of_loss; /* of a farewell */
    uint64_t run;       /* that a halt is for */
    char topic[16];     /* of an offer */
    /* Of an answer: how long after the offer came it was sent, and how long after the first. */
    uint64_t held_ns, queued_ns;
};

struct message {
    struct message *next;
    uint32_t from;
    uint64_t arrived_ns;
    struct message_head head;
    char text[];
};

void transport_open(uint32_t rank, uint32_t ranks);
/* How long a rank may be silent before it is lost. */
void transport_set_timeout(uint64_t timeout_ns);

/* A message to a rank that is gone is dropped. */
void transport_send(uint32_t to, struct message_head head, const char *text);
/* The next offer or answer, to be freed, or NULL. It does not wait. */
struct message *transport_take(void);
/* Sleeps between two looks: briefly at first, so that neither time nor a core is wasted. */
void transport_nap(uint64_t waiting_since_ns);

/* Whether the rank has left or is lost. If so, `why` is its last word, or how it was lost. */
bool transport_is_gone(uint32_t rank, struct error *why);
uint32_t transport_gone_count(void);
void transport_give_up_on(uint32_t rank, const char *why);

/* Tells every rank to end that run. Runs count from 1. */
void transport_halt(uint64_t run);
/* Whether a rank has said so, or is gone. */
bool transport_is_halted(uint64_t run);

/* Says farewell, and waits for that of the others. */
enum parting { PARTED_WHOLE, PARTED_WITH_LOSS, PARTED_TOLD_OF_LOSS };
enum parting transport_close(const struct error *last_word);
