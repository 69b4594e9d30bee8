/* The signals that ask gpuio to stop, held until the work can end in order. */
#pragma once

#include <signal.h>
#include <stdbool.h>

void interrupt_catch(void);
/* Takes a signal that another rank got as this process's own. 0 changes nothing. */
void interrupt_adopt(int number);
/* The first such signal, or 0. A write to a closed pipe counts, as SIGPIPE. */
int interrupt_signal(void);
/* Whether the user has asked twice, and so does not want to wait. */
bool interrupt_is_urgent(void);
/* The signals, for a runner to block: the supervisor decides when it stops. */
sigset_t interrupt_signals(void);
