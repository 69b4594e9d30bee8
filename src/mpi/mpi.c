#include "mpi/mpi.h"

#include "base/alloc.h"
#include "base/arith.h"
#include "base/clock.h"
#include "base/interrupt.h"
#include "base/terminal.h"
#include "mpi/launcher.h"
#include "mpi/link.h"
#include "mpi/transport.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { JSON_WIRE = JSON_COMPACT | JSON_ENCODE_ANY };

static struct {
    struct team_place place;
    int signal;
    struct error breach; /* its status is OK while the team is whole */
    struct team_moment moment;
    uint64_t offered_ns;
    /* On rank 0 */
    json_t *host_names;
    struct roster roster;
    uint64_t *arrivals_ns; /* of each rank's offer in this exchange, or 0 */
} team = {.place = {.ranks = 1, .hosts = 1, .host_ranks = 1}};

const struct team_place *team_place(void)
{
    return &team.place;
}

const struct roster *team_roster(void)
{
    return &team.roster;
}

static void name_rank(struct error *error, uint32_t rank, uint32_t others)
{
    const char *host = json_string_value(json_array_get(team.host_names, rank));
    char more[32] = "";
    if (others)
        snprintf(more, sizeof more, " (and %u more)", others);
    error_prefix(error, "rank %u%s%s%s", rank, host && *host ? " on " : "", host ? host : "", more);
}

static void note_breach(uint32_t rank, uint32_t others)
{
    post_is_gone(rank, &team.breach);
    if (team.breach.status == STATUS_OK)
        error_set(&team.breach, STATUS_FAILED, "it ended early; give every rank the same command");
    name_rank(&team.breach, rank, others);
}

static uint32_t count_awaited(void)
{
    uint32_t count = 0;
    for (uint32_t rank = 1; rank < team.place.ranks; rank++)
        count += !team.arrivals_ns[rank] && !post_is_gone(rank, NULL);
    return count;
}

static void take_letter(struct letter *letter, const char *topic, team_take *take, void *context)
{
    if (strncmp(letter->head.topic, topic, sizeof letter->head.topic - 1) == 0) {
        json_t *offer = json_loads(letter->text, JSON_DECODE_ANY, NULL);
        team.arrivals_ns[letter->from] = letter->arrived_ns;
        if (take)
            take(context, letter->from, offer);
        json_decref(offer);
    } else {
        post_give_up_on(letter->from, "it is out of step; give every rank the same gpuio-mpi");
    }
    free(letter);
}

static void collect(const char *topic, team_take *take, void *context)
{
    memset(team.arrivals_ns, 0, team.place.ranks * sizeof *team.arrivals_ns);
    uint32_t awaited = team.place.ranks - 1;
    for (uint64_t since_ns = clock_ns(); awaited;) {
        struct letter *letter = post_take();
        if (letter) {
            take_letter(letter, topic, take, context);
            awaited--;
        } else {
            post_nap(since_ns);
        }
        if ((!letter || !awaited) && post_gone_count())
            awaited = count_awaited();
    }
    for (uint32_t rank = 1; rank < team.place.ranks && !team.breach.status; rank++)
        if (!team.arrivals_ns[rank])
            note_breach(rank, post_gone_count() - 1);
}

void team_offer(const char *topic, json_t *offer, team_take *take, void *context)
{
    if (team_leads() && take)
        take(context, 0, offer);
    if (team_leads() && !team_is_alone())
        collect(topic, take, context);
    if (!team_leads()) {
        struct letter_head head = {.kind = LETTER_OFFER, .signal = interrupt_signal()};
        snprintf(head.topic, sizeof head.topic, "%s", topic);
        char *text = json_dumps(offer, JSON_WIRE);
        team.offered_ns = clock_ns();
        post_send(0, head, text ? text : "null");
        free(text);
    }
    json_decref(offer);
}

static void start_answers(void)
{
    team.signal = interrupt_signal();
    team.moment = (struct team_moment){clock_ns(), 0};
}

static void send_answer(uint32_t rank, const char *text)
{
    const uint64_t now_ns = clock_ns();
    post_send(rank,
              (struct letter_head){.kind = LETTER_ANSWER,
                                   .signal = team.signal,
                                   .status = team.breach.status,
                                   .held_ns = now_ns - team.arrivals_ns[rank],
                                   .queued_ns = now_ns - team.moment.at_ns},
              text ? text : "null");
}

static json_t *await_answer(void)
{
    struct letter *letter = NULL;
    for (bool gone = false; !(letter = post_take()) && !gone; post_nap(team.offered_ns))
        gone = post_is_gone(0, NULL);
    if (!letter) {
        note_breach(0, 0);
        return NULL;
    }
    const struct letter_head *head = &letter->head;
    team.signal = head->signal;
    if (head->status != STATUS_OK)
        error_set(&team.breach, head->status, "another rank is gone");
    /* Only lengths of time cross between hosts. The way back took between none and all of this. */
    const uint64_t round_trip_ns = letter->arrived_ns - team.offered_ns;
    const uint64_t way_ns = round_trip_ns - MIN(head->held_ns, round_trip_ns);
    team.moment =
        (struct team_moment){letter->arrived_ns - way_ns / 2 - head->queued_ns, way_ns / 2};
    json_t *answer = json_loads(letter->text, JSON_DECODE_ANY, NULL);
    free(letter);
    return answer;
}

json_t *team_answer(json_t *answer)
{
    if (!team_leads()) {
        json_decref(answer);
        return await_answer();
    }
    char *text = team_is_alone() ? NULL : json_dumps(answer, JSON_WIRE);
    start_answers();
    for (uint32_t rank = 1; rank < team.place.ranks; rank++)
        send_answer(rank, text);
    free(text);
    return answer;
}

json_t *team_tell(const char *topic, json_t *news)
{
    team_offer(topic, NULL, NULL, NULL);
    return team_answer(news);
}

struct objections {
    uint32_t count, lowest_rank;
    struct error lowest;
    bool differ;
};

static void take_objection(void *context, uint32_t rank, json_t *offer)
{
    struct objections *objections = context;
    if (!json_is_object(offer))
        return;
    const char *text = json_text_at(offer, "text");
    objections->differ |= objections->count && strcmp(text, objections->lowest.text) != 0;
    if (objections->count++ == 0 || rank < objections->lowest_rank) {
        objections->lowest_rank = rank;
        error_set(&objections->lowest, (enum status)json_number_at(offer, "status"), "%s", text);
    }
}

static json_t *pack_error(const struct error *error)
{
    return json_pack("{s:i, s:o}", "status", (int)error->status, "text", json_text(error->text));
}

bool team_agree(const char *topic, bool ok, struct error *error)
{
    if (team_is_alone())
        return ok;
    struct objections found = {0};
    team_offer(topic, ok ? NULL : pack_error(error), take_objection, &found);
    if (found.count && (found.differ || found.count < team.place.ranks))
        name_rank(&found.lowest, found.lowest_rank, found.count - 1);
    json_t *verdict = team_answer(found.count ? pack_error(&found.lowest) : NULL);
    const bool objected = json_is_object(verdict);
    if (objected)
        error_set(error, (enum status)json_number_at(verdict, "status"), "%s",
                  json_text_at(verdict, "text"));
    json_decref(verdict);
    return team_check_whole(error) && !objected;
}

static void take_least(void *least, uint32_t rank, json_t *offer)
{
    (void)rank;
    if (json_is_number(offer))
        *(double *)least = fmin(*(double *)least, json_number_value(offer));
}

static void take_sum(void *sum, uint32_t rank, json_t *offer)
{
    (void)rank;
    *(double *)sum += json_number_value(offer);
}

static double reduce(const char *topic, double value, team_take *take, double total)
{
    team_offer(topic, json_measure(value), take, &total);
    json_t *answer = team_answer(json_measure(total));
    total = json_is_number(answer) ? json_number_value(answer) : NAN;
    json_decref(answer);
    return total;
}

double team_least(const char *topic, double value)
{
    return reduce(topic, value, take_least, NAN);
}

double team_sum(const char *topic, double value)
{
    return reduce(topic, value, take_sum, 0);
}

static void keep_offer(void *offers, uint32_t rank, json_t *offer)
{
    json_array_set(offers, rank, offer);
}

/* On rank 0, every rank's offer. One that is gone keeps `absent`. */
static json_t *gather(const char *topic, json_t *offer, json_t *absent)
{
    json_t *offers = json_array();
    for (uint32_t rank = 0; team_leads() && rank < team.place.ranks; rank++)
        json_array_append(offers, absent);
    json_decref(absent);
    team_offer(topic, offer, keep_offer, offers);
    return offers;
}

json_t *team_share_on_host(const char *topic, json_t *offer)
{
    json_t *offers = gather(topic, offer, json_null()), *own = NULL;
    if (!team_leads()) {
        json_decref(offers);
        return await_answer();
    }
    const struct roster *roster = &team.roster;
    start_answers();
    for (uint32_t host = 0; host < roster->hosts; host++) {
        json_t *shared = json_array();
        for (uint32_t at = roster->starts[host]; at < roster->starts[host + 1]; at++)
            json_array_append(shared, json_array_get(offers, roster->by_host[at]));
        char *text = json_dumps(shared, JSON_WIRE);
        for (uint32_t at = MAX(roster->starts[host], 1); at < roster->starts[host + 1]; at++)
            send_answer(roster->by_host[at], text);
        free(text);
        own = host == 0 ? json_incref(shared) : own;
        json_decref(shared);
    }
    json_decref(offers);
    return own;
}

void team_set_patience(uint64_t patience_ns)
{
    post_set_patience(patience_ns);
}

int team_signal(void)
{
    return team_is_alone() ? interrupt_signal() : team.signal;
}

bool team_check_whole(struct error *error)
{
    if (team.breach.status != STATUS_OK)
        *error = team.breach;
    return team.breach.status == STATUS_OK;
}

struct team_moment team_moment(void)
{
    return team.moment;
}

static void read_place(json_t *numbers)
{
    uint32_t *const fields[] = {&team.place.hosts, &team.place.host_ranks, &team.place.host_rank,
                                &team.place.shifted, &team.place.unshifted};
    for (size_t i = 0; i < json_array_size(numbers) && i < COUNT_OF(fields); i++)
        *fields[i] = (uint32_t)json_integer_value(json_array_get(numbers, i));
    json_decref(numbers);
}

static void greet(void)
{
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name - 1);
    team.host_names = gather("hello " GPUIO_VERSION, json_text(name), json_string(""));
    if (!team_leads()) {
        read_place(await_answer());
        return;
    }
    const struct roster *roster = &team.roster;
    team.roster = roster_new(team.host_names);
    start_answers();
    for (uint32_t at = 0; at < roster->ranks; at++) {
        const uint32_t rank = roster->by_host[at], *start = &roster->starts[roster->host_of[rank]];
        char place[128];
        snprintf(place, sizeof place, "[%u,%u,%u,%u,%u]", roster->hosts, start[1] - start[0],
                 at - start[0], roster->shifted[rank], roster->unshifted);
        if (rank == 0)
            read_place(json_loads(place, 0, NULL));
        else
            send_answer(rank, place);
    }
}

bool team_join(struct error *error)
{
    /* The threads that start here leave the signals to this one. */
    const sigset_t stopping = interrupt_signals();
    sigset_t before;
    pthread_sigmask(SIG_BLOCK, &stopping, &before);
    const bool opened = link_open(&team.place.rank, &team.place.ranks, error);
    if (!team_is_alone()) {
        launcher_tidy_streams();
        team.arrivals_ns = xcalloc(team_leads() ? team.place.ranks : 1, sizeof(uint64_t));
        post_open(team.place.rank, team.place.ranks);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!team_is_alone())
        greet();
    return opened && team_check_whole(error);
}

/* The lowest rank that is left speaks, and its abort ends the others before their turn. */
static void report_lost_leader(void)
{
    sleep(2 * (unsigned)log2(team.place.rank));
    note_breach(0, 0);
    terminal_say(STYLE_BAD, "gpuio", "%s", team.breach.text);
}

enum status team_leave(enum status status, const struct error *error)
{
    struct error last_word = *error;
    last_word.status = status;
    const enum parting parting = team_is_alone() ? PARTED_WHOLE : post_close(&last_word);
    if (!team_leads())
        post_is_gone(0, &last_word);
    if (parting == PARTED_WITH_LOSS && !team_leads())
        report_lost_leader();
    /* Closing would wait for the lost rank. If all the work was done, the exit code stands. */
    if (parting == PARTED_WHOLE)
        link_close();
    else if (parting == PARTED_WITH_LOSS)
        link_abort(last_word.status);
    return last_word.status;
}
