/*
 * The ranks of one command. Plain gpuio is a team of one, in which every call here is local.
 *
 * Every rank goes through the same exchanges in the same order: each makes an offer to rank 0, and
 * all get its answer. So ranks may branch only on what an exchange has told them. An exchange goes
 * on without the ranks that are gone, and from then on the team is broken.
 */
#pragma once

#include "mpi/host_map.h"

struct team_place {
    uint32_t rank, ranks, hosts;
    uint32_t host_ranks, host_rank; /* the ranks of this host, and this one's place among them */
    uint32_t shifted, unshifted;    /* as in the roster */
};

/* For main, before any thread starts. team_leave must follow, also after a failure. */
bool team_join(struct error *error);
/* Returns rank 0's exit code. If a rank is lost, has the launcher end them all instead. */
enum status team_leave(enum status status, const struct error *error);

const struct team_place *team_place(void);
/* Only rank 0 has it. */
const struct roster *team_roster(void);

static inline bool team_leads(void)
{
    return team_place()->rank == 0;
}

static inline bool team_is_alone(void)
{
    return team_place()->ranks == 1;
}

/* The halves of an exchange, each of which takes over its JSON. On rank 0, `take` sees every offer,
 * its own first. The answer of other ranks is ignored; they get NULL if rank 0 is gone. */
typedef void team_take(void *context, uint32_t rank, json_t *offer);
void team_offer(const char *topic, json_t *offer, team_take *take, void *context);
json_t *team_answer(json_t *answer);

/* Whole exchanges. */
json_t *team_tell(const char *topic, json_t *news);
/* Whether all are `ok` and the team is whole. If not, the error is that of the lowest such rank. */
bool team_agree(const char *topic, bool ok, struct error *error);
/* NaN is left out. */
double team_least(const char *topic, double value);
double team_sum(const char *topic, double value);
/* The offers of this host's ranks, in their order. */
json_t *team_share_on_host(const char *topic, json_t *offer);

/* How long a rank may give no sign of life before it is lost. */
void team_set_patience(uint64_t patience_ns);

/* As of the last exchange: the signal that asks the ranks to stop, and whether all took part. */
int team_signal(void);
bool team_check_whole(struct error *error);

/* When rank 0 began its last answer, on this rank's clock, from the round trip of the offer. */
struct team_moment {
    uint64_t at_ns, error_ns;
};
struct team_moment team_moment(void);
