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
enum { FEWEST_MISSED_BEATS = 20, MISSED_BEATS_AFTER_SIGNAL = 5 };

struct peer {
    uint64_t heard_ns;
    char *last_word; /* NULL while it is there */
    enum status status;
    bool lost;
};

static struct {
    pthread_mutex_t lock; /* for all of this, and for the link */
    pthread_t beater;
    clockid_t main_cpu_clock;
    bool closing, said_farewell, told_of_loss;
    uint32_t rank, first_peer, end_peer, gone_count;
    struct peer *peers; /* by rank */
    struct letter *inbox, **inbox_end;
    uint64_t halted_run, beat_ns, patience_ns;
    /* Time is summed look by look, so that a suspended job does not wake up to lost ranks. */
    uint64_t looked_ns, awake_ns;
} post = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void send_letter(uint32_t to, struct letter_head head, const char *text)
{
    const size_t text_bytes = strlen(text) + 1;
    char *bytes = xcalloc(1, sizeof head + text_bytes);
    memcpy(bytes, &head, sizeof head);
    memcpy(bytes + sizeof head, text, text_bytes);
    link_send(to, bytes, sizeof head + text_bytes);
}

static void send_to_all(struct letter_head head)
{
    head.signal = interrupt_signal();
    for (uint32_t rank = post.first_peer; rank < post.end_peer; rank++)
        if (!post.peers[rank].lost)
            send_letter(rank, head, "");
}

static void mark_gone(uint32_t rank, enum status status, const char *text, bool lost)
{
    if (post.peers[rank].last_word)
        return;
    post.peers[rank] = (struct peer){.last_word = xstrdup(text), .status = status, .lost = lost};
    post.gone_count++;
}

static void halt(uint64_t run, bool pass_on)
{
    if (run > post.halted_run && pass_on)
        send_to_all((struct letter_head){.kind = LETTER_HALT, .run = run});
    post.halted_run = MAX(post.halted_run, run);
}

static void sort_letter(struct letter *letter)
{
    const struct letter_head *head = &letter->head;
    post.peers[letter->from].heard_ns = post.awake_ns;
    interrupt_adopt(head->signal);
    if (head->kind == LETTER_HALT)
        halt(head->run, post.rank == 0);
    post.told_of_loss |= head->tells_of_loss;
    if (head->kind == LETTER_FAREWELL)
        mark_gone(letter->from, head->status, letter->text, false);
    if ((head->kind == LETTER_OFFER || head->kind == LETTER_ANSWER) &&
        !post.peers[letter->from].lost) {
        *post.inbox_end = letter;
        post.inbox_end = &letter->next;
    } else {
        free(letter);
    }
}

static bool receive_one(void)
{
    uint32_t from = 0;
    size_t size_bytes = 0;
    char *bytes = link_receive(&from, &size_bytes);
    if (!bytes)
        return false;
    struct letter *letter = xcalloc(1, sizeof *letter + size_bytes);
    letter->from = from;
    letter->arrived_ns = clock_ns();
    memcpy(&letter->head, bytes, sizeof letter->head);
    memcpy(letter->text, bytes + sizeof letter->head, size_bytes - sizeof letter->head);
    free(bytes);
    sort_letter(letter);
    return true;
}

static void find_the_silent(void)
{
    const uint64_t limit_ns = interrupt_signal()
                                  ? MISSED_BEATS_AFTER_SIGNAL * post.beat_ns
                                  : MAX(post.patience_ns, FEWEST_MISSED_BEATS * post.beat_ns);
    for (uint32_t rank = post.first_peer; rank < post.end_peer; rank++) {
        const uint64_t silent_ns = post.awake_ns - post.peers[rank].heard_ns;
        if (post.peers[rank].last_word || silent_ns < limit_ns)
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
    for (bool closing = false; !closing; nanosleep(&look, NULL)) {
        struct timespec used;
        clock_gettime(post.main_cpu_clock, &used);
        pthread_mutex_lock(&post.lock);
        const uint64_t now_ns = clock_ns();
        post.awake_ns += MIN(now_ns - post.looked_ns, 4 * LOOK_NS);
        post.looked_ns = now_ns;
        if (timespec_ns(used) != main_cpu_ns)
            main_cpu_ns = timespec_ns(used), main_moved_ns = post.awake_ns;
        while (receive_one())
            continue;
        if (post.awake_ns - beaten_ns >= post.beat_ns && post.awake_ns - main_moved_ns < STUCK_NS &&
            !post.said_farewell) {
            send_to_all((struct letter_head){.kind = LETTER_BEAT});
            beaten_ns = post.awake_ns;
        }
        find_the_silent();
        closing = post.closing;
        pthread_mutex_unlock(&post.lock);
    }
    return unused;
}

void post_open(uint32_t rank, uint32_t ranks)
{
    post.rank = rank;
    post.first_peer = rank == 0 ? 1 : 0;
    post.end_peer = rank == 0 ? ranks : 1;
    post.peers = xcalloc(post.end_peer, sizeof *post.peers);
    post.inbox_end = &post.inbox;
    post.beat_ns = MAX(SHORTEST_BEAT_NS, ranks * BEAT_NS_PER_RANK);
    post.patience_ns = 60 * NS_PER_SECOND;
    post.looked_ns = clock_ns();
    pthread_getcpuclockid(pthread_self(), &post.main_cpu_clock);
    if (pthread_create(&post.beater, NULL, beat, NULL) != 0)
        link_abort(STATUS_FAILED);
}

void post_set_patience(uint64_t patience_ns)
{
    pthread_mutex_lock(&post.lock);
    post.patience_ns = patience_ns;
    pthread_mutex_unlock(&post.lock);
}

void post_send(uint32_t to, struct letter_head head, const char *text)
{
    pthread_mutex_lock(&post.lock);
    if (!post.peers[to].last_word)
        send_letter(to, head, text);
    pthread_mutex_unlock(&post.lock);
}

struct letter *post_take(void)
{
    pthread_mutex_lock(&post.lock);
    while (!post.inbox && receive_one())
        continue;
    struct letter *letter = post.inbox;
    if (letter && !(post.inbox = letter->next))
        post.inbox_end = &post.inbox;
    pthread_mutex_unlock(&post.lock);
    return letter;
}

void post_nap(uint64_t waiting_since_ns)
{
    const uint64_t waited_ns = clock_ns() - waiting_since_ns;
    const struct timespec nap = to_timespec(MIN(SHORTEST_NAP_NS + waited_ns / 16, LONGEST_NAP_NS));
    nanosleep(&nap, NULL);
}

bool post_is_gone(uint32_t rank, struct error *why)
{
    pthread_mutex_lock(&post.lock);
    const struct peer peer = post.peers[rank];
    pthread_mutex_unlock(&post.lock);
    if (peer.last_word && why)
        error_set(why, peer.status, "%s", peer.last_word);
    return peer.last_word != NULL;
}

uint32_t post_gone_count(void)
{
    pthread_mutex_lock(&post.lock);
    const uint32_t count = post.gone_count;
    pthread_mutex_unlock(&post.lock);
    return count;
}

void post_give_up_on(uint32_t rank, const char *why)
{
    pthread_mutex_lock(&post.lock);
    mark_gone(rank, STATUS_FAILED, why, true);
    pthread_mutex_unlock(&post.lock);
}

void post_halt(uint64_t run)
{
    pthread_mutex_lock(&post.lock);
    halt(run, true);
    pthread_mutex_unlock(&post.lock);
}

bool post_is_halted(uint64_t run)
{
    pthread_mutex_lock(&post.lock);
    if (post.gone_count)
        halt(run, true);
    const bool halted = post.halted_run >= run;
    pthread_mutex_unlock(&post.lock);
    return halted;
}

static bool any_lost(void)
{
    for (uint32_t rank = post.first_peer; rank < post.end_peer; rank++)
        if (post.peers[rank].lost)
            return true;
    return false;
}

/* Also to the lost: a stopped rank that the launcher wakes must not take rank 0 for lost. */
enum parting post_close(const struct error *last_word)
{
    pthread_mutex_lock(&post.lock);
    const struct letter_head farewell = {
        .kind = LETTER_FAREWELL, .status = last_word->status, .tells_of_loss = any_lost()};
    for (uint32_t rank = post.first_peer; rank < post.end_peer; rank++)
        send_letter(rank, farewell, post.rank == 0 ? "" : last_word->text);
    post.said_farewell = true;
    pthread_mutex_unlock(&post.lock);
    for (const uint64_t since_ns = clock_ns(); post_gone_count() < post.end_peer - post.first_peer;
         post_nap(since_ns))
        free(post_take());
    pthread_mutex_lock(&post.lock);
    post.closing = true;
    pthread_mutex_unlock(&post.lock);
    pthread_join(post.beater, NULL);
    return any_lost() ? PARTED_WITH_LOSS : post.told_of_loss ? PARTED_TOLD_OF_LOSS : PARTED_WHOLE;
}
