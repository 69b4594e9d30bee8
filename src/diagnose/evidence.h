/* Which path the IO of each process in a text took, and so that of them all. */
#pragma once

#include "diagnose/counters.h"
#include "diagnose/messages.h"

enum sign { SIGN_DRIVER_COMPAT, SIGN_FILE_COMPAT, SIGN_IO_COMPAT, SIGN_IO_PEER, SIGNS };

enum { PID_LIMIT = 1 << 22 }; /* the kernel's */

/* A zeroed one is empty. It is too large for the stack. */
struct evidence {
    uint8_t processes[PID_LIMIT]; /* by pid */
    uint64_t process_count;
    struct {
        uint64_t count, first_line;
    } signs[SIGNS];
    struct transfers counted;
};

void evidence_add_message(struct evidence *evidence, const struct message *message);
void evidence_add_counters(struct evidence *evidence, uint32_t pid, struct transfers transfers);
/* Gives {route, caveat, evidence, p2p_share}. */
json_t *evidence_judge(const struct evidence *evidence);
