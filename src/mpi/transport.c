#include "mpi/transport.h"

#include "base/alloc.h"
#include "base/arith.h"
#include "base/clock.h"
#include "base/interrupt.h"
#include "mpi/link.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define LOOK_NS (50 * NS_PER_MS)
#define SHORTEST_BEAT_NS (150 * NS_PER_MS)
/* Beats thin out as ranks are added, so that rank 0 gets at most 2,000 a second. */
#define BEAT_NS_PER_RANK (500 * NS_PER_US)
/* The main thread sleeps for less than this, on top of --timeout, while CUDA starts. */
#define STUCK_NS (25 * NS_PER_SECOND)
#define SHORTEST_NAP_NS (10 * NS_PER_US)
#define LONGEST_NAP_NS (20 * NS_PER_MS)
/* After a signal the launcher's SIGKILL is a second away, and the result must be saved by then. */
enum { FEWEST_MISSED_HEARTBEATS = 20, MISSED_HEARTBEATS_AFTER_SIGNAL = 5 };

struct peer {
    uint64_t heard_ns;
    char *last_word; /* NULL while it is there */
    enum status status;
    bool lost;
};

static struct {
    pthread_mutex_t lock; /* for all of this that is not atomic, and for the link */
    pthread_t beater;
    clockid_t main_cpu_clock;
    _Atomic bool closing;
    bool said_farewell, told_of_loss;
    uint32_t rank, first_peer, end_peer;
    _Atomic uint32_t gone_count;
    struct peer *peers; /* by rank */
    struct message *inbox, **inbox_end;
    uint64_t halted_run, beat_ns;
    _Atomic uint64_t timeout_ns;
    /* Time is summed look by look, so that a suspended job does not wake up to lost ranks. */
    uint64_t looked_ns, awake_ns;
} transport = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void send_message(uint32_t to, struct message_head head, const char *text)
{
    const size_t text_bytes = strlen(text) + 1;
    char *bytes = xcalloc(1, sizeof head + text_bytes);
    memcpy(bytes, &head, sizeof head);
    memcpy(bytes + sizeof head, text, text_bytes);
    link_send(to, bytes, sizeof head + text_bytes);
}

static void send_to_all(struct message_head head)
{
    head.signal = interrupt_signal();
    for (uint32_t rank = transport.first_peer; rank < transport.end_peer; rank++)
        if (!transport.peers[rank].lost)
            send_message(rank, head, "");
}

static void mark_gone(uint32_t rank, enum status status, const char *text, bool lost)
{
    if (transport.peers[rank].last_word)
        return;
    transport.peers[rank] =
        (struct peer){.last_word = xstrdup(text), .status = status, .lost = lost};
    transport.gone_count++;
}

static void halt(uint64_t run, bool pass_on)
{
    if (run > transport.halted_run && pass_on)
        send_to_all((struct message_head){.kind = MESSAGE_HALT, .run = run});
    transport.halted_run = MAX(transport.halted_run, run);
}

static void sort_message(struct message *message)
{
    const struct message_head *head = &message->head;
    transport.peers[message->from].heard_ns = transport.awake_ns;
    interrupt_adopt(head->signal);
    if (head->kind == MESSAGE_HALT)
        halt(head->run, transport.rank == 0);
    transport.told_of_loss |= head->tells_of_loss;
    if (head->kind == MESSAGE_FAREWELL)
        mark_gone(message->from, head->status, message->text, false);
    if ((head->kind == MESSAGE_OFFER || head->kind == MESSAGE_ANSWER) &&
        !transport.peers[message->from].lost) {
        *transport.inbox_end = message;
        transport.inbox_end = &message->next;
    } else {
        free(message);
    }
}

static bool receive_one(void)
{
    uint32_t from = 0;
    size_t size_bytes = 0;
    char *bytes = link_receive(&from, &size_bytes);
    if (!bytes)
        return false;
    struct message *message = xcalloc(1, sizeof *message + size_bytes);
    message->from = from;
    message->arrived_ns = clock_ns();
    memcpy(&message->head, bytes, sizeof message->head);
    memcpy(message->text, bytes + sizeof message->head, size_bytes - sizeof message->head);
    free(bytes);
    sort_message(message);
    return true;
}

static void find_the_silent(void)
{
    const uint64_t limit_ns =
        interrupt_signal()
            ? MISSED_HEARTBEATS_AFTER_SIGNAL * transport.beat_ns
            : MAX(transport.timeout_ns, FEWEST_MISSED_HEARTBEATS * transport.beat_ns);
    for (uint32_t rank = transport.first_peer; rank < transport.end_peer; rank++) {
        const uint64_t silent_ns = transport.awake_ns - transport.peers[rank].heard_ns;
        if (transport.peers[rank].last_word || silent_ns < limit_ns)
            continue;
        struct error why;
        error_set(&why, STATUS_FAILED, "no sign of life for %s: it was killed, or hangs%s",
                  format_ns((double)silent_ns).text,
                  interrupt_signal() ? "" : "; if it is only slow, raise --timeout");
        mark_gone(rank, why.status, why.text, true);
    }
}

static void *beat(void *unused)
{
    uint64_t beaten_ns = 0, main_cpu_ns = 0, main_moved_ns = 0;
    const struct timespec look = to_timespec(LOOK_NS);
    for (; !transport.closing; nanosleep(&look, NULL)) {
        struct timespec used;
        clock_gettime(transport.main_cpu_clock, &used);
        pthread_mutex_lock(&transport.lock);
        const uint64_t now_ns = clock_ns();
        transport.awake_ns += MIN(now_ns - transport.looked_ns, 4 * LOOK_NS);
        transport.looked_ns = now_ns;
        if (timespec_ns(used) != main_cpu_ns)
            main_cpu_ns = timespec_ns(used), main_moved_ns = transport.awake_ns;
        while (receive_one())
            continue;
        if (transport.awake_ns - beaten_ns >= transport.beat_ns &&
            transport.awake_ns - main_moved_ns < STUCK_NS && !transport.said_farewell) {
            send_to_all((struct message_head){.kind = MESSAGE_HEARTBEAT});
            beaten_ns = transport.awake_ns;
        }
        find_the_silent();
        pthread_mutex_unlock(&transport.lock);
    }
    return unused;
}

void transport_open(uint32_t rank, uint32_t ranks)
{
    transport.rank = rank;
    transport.first_peer = rank == 0 ? 1 : 0;
    transport.end_peer = rank == 0 ? ranks : 1;
    transport.peers = xcalloc(transport.end_peer, sizeof *transport.peers);
    transport.inbox_end = &transport.inbox;
    transport.beat_ns = MAX(SHORTEST_BEAT_NS, ranks * BEAT_NS_PER_RANK);
    transport.timeout_ns = 60 * NS_PER_SECOND;
    transport.looked_ns = clock_ns();
    pthread_getcpuclockid(pthread_self(), &transport.main_cpu_clock);
    if (pthread_create(&transport.beater, NULL, beat, NULL) != 0)
        link_abort(STATUS_FAILED);
}

void transport_set_timeout(uint64_t timeout_ns)
{
    transport.timeout_ns = timeout_ns;
}

void transport_send(uint32_t to, struct message_head head, const char *text)
{
    pthread_mutex_lock(&transport.lock);
    if (!transport.peers[to].last_word)
        send_message(to, head, text);
    pthread_mutex_unlock(&transport.lock);
}

struct message *transport_take(void)
{
    pthread_mutex_lock(&transport.lock);
    while (!transport.inbox && receive_one())
        continue;
    struct message *message = transport.inbox;
    if (message && !(transport.inbox = message->next))
        transport.inbox_end = &transport.inbox;
    pthread_mutex_unlock(&transport.lock);
    return message;
}

void transport_nap(uint64_t waiting_since_ns)
{
    const uint64_t waited_ns = clock_ns() - waiting_since_ns;
    const struct timespec nap = to_timespec(MIN(SHORTEST_NAP_NS + waited_ns / 16, LONGEST_NAP_NS));
    nanosleep(&nap, NULL);
}

bool transport_is_gone(uint32_t rank, struct error *why)
{
    pthread_mutex_lock(&transport.lock);
    const struct peer peer = transport.peers[rank];
    pthread_mutex_unlock(&transport.lock);
    if (peer.last_word && why)
        error_set(why, peer.status, "%s", peer.last_word);
    return peer.last_word != NULL;
}

uint32_t transport_gone_count(void)
{
    return transport.gone_count;
}

void transport_give_up_on(uint32_t rank, const char *why)
{
    pthread_mutex_lock(&transport.lock);
    mark_gone(rank, STATUS_FAILED, why, true);
    pthread_mutex_unlock(&transport.lock);
}

void transport_halt(uint64_t run)
{
    pthread_mutex_lock(&transport.lock);
    halt(run, true);
    pthread_mutex_unlock(&transport.lock);
}

bool transport_is_halted(uint64_t run)
{
    pthread_mutex_lock(&transport.lock);
    if (transport.gone_count)
        halt(run, true);
    const bool halted = transport.halted_run >= run;
    pthread_mutex_unlock(&transport.lock);
    return halted;
}

static bool any_lost(void)
{
    for (uint32_t rank = transport.first_peer; rank < transport.end_peer; rank++)
        if (transport.peers[rank].lost)
            return true;
    return false;
}

/* Also to the lost: a stopped rank that the launcher wakes must not take rank 0 for lost. */
enum parting transport_close(const struct error *last_word)
{
    pthread_mutex_lock(&transport.lock);
    const struct message_head farewell = {
        .kind = MESSAGE_FAREWELL, .status = last_word->status, .tells_of_loss = any_lost()};
    for (uint32_t rank = transport.first_peer; rank < transport.end_peer; rank++)
        send_message(rank, farewell, transport.rank == 0 ? "" : last_word->text);
    transport.said_farewell = true;
    pthread_mutex_unlock(&transport.lock);
    for (const uint64_t since_ns = clock_ns();
         transport_gone_count() < transport.end_peer - transport.first_peer;
         transport_nap(since_ns))
        free(transport_take());
    transport.closing = true;
    pthread_join(transport.beater, NULL);
    return any_lost()               ? PARTED_WITH_LOSS
           : transport.told_of_loss ? PARTED_TOLD_OF_LOSS
                                    : PARTED_WHOLE;
}
