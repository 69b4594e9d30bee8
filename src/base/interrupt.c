#include "base/interrupt.h"

#include "base/alloc.h"

#include <stdatomic.h>

static const int stopping_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
static atomic_int first_signal, signal_count;

static void note_signal(int number)
{
    interrupt_adopt(number);
    signal_count += number != SIGPIPE;
}

void interrupt_catch(void)
{
    const struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < COUNT_OF(stopping_signals); i++) {
        struct sigaction before;
        sigaction(stopping_signals[i], &action, &before);
        if (stopping_signals[i] == SIGHUP && before.sa_handler == SIG_IGN) /* nohup */
            sigaction(SIGHUP, &before, NULL);
    }
    signal(SIGCHLD, SIG_DFL); /* if it was ignored, a runner's exit status would be lost */
}

void interrupt_adopt(int number)
{
    int none = 0;
    atomic_compare_exchange_strong(&first_signal, &none, number);
}

int interrupt_signal(void)
{
    return first_signal;
}

bool interrupt_is_urgent(void)
{
    return signal_count > 1;
}

sigset_t interrupt_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(stopping_signals); i++)
        sigaddset(&set, stopping_signals[i]);
    return set;
}
