/*
 * The ranks of one command. Plain gpuio is a single rank, for which every call here is local.
 *
 * Every rank goes through the same exchanges in the same order: each makes an offer to rank 0, and
 * all get its answer. So ranks may branch only on what an exchange has told them. An exchange goes
 * on without the ranks that are gone, and from then on every agreement fails.
 */
#pragma once

#include "mpi/host_map.h"

struct mpi_place {
    uint32_t rank, ranks, hosts;
    uint32_t host_ranks, host_rank; /* the ranks of this host, and this one's place among them */
    uint32_t shifted, unshifted;    /* as in the host map */
};

/* For main, before any thread starts. mpi_leave must follow, also after a failure. */
bool mpi_join(struct error *error);
/* Returns rank 0's exit code. If a rank is lost, has the launcher end them all instead. */
enum status mpi_leave(enum status status, const struct error *error);

const struct mpi_place *mpi_place(void);
/* Only rank 0 has it. */
const struct host_map *mpi_host_map(void);

static inline bool mpi_is_root(void)
{
    return mpi_place()->rank == 0;
}

static inline bool mpi_is_alone(void)
{
    return mpi_place()->ranks == 1;
}

/* The halves of an exchange, each of which takes over its JSON. On rank 0, `take` sees every offer,
 * its own first. The answer of other ranks is ignored; they get NULL if rank 0 is gone. */
typedef void mpi_take(void *context, uint32_t rank, json_t *offer);
void mpi_offer(const char *topic, json_t *offer, mpi_take *take, void *context);
json_t *mpi_answer(json_t *answer);

/* Whole exchanges. */
json_t *mpi_broadcast(const char *topic, json_t *news);
/* Whether all are `ok` and no rank is lost. If not, the error is that of the lowest such rank. */
bool mpi_agree(const char *topic, bool ok, struct error *error);
/* NaN is left out. */
double mpi_min(const char *topic, double value);
double mpi_sum(const char *topic, double value);
/* The offers of this host's ranks, in their order. */
json_t *mpi_share_on_host(const char *topic, json_t *offer);

/* As of the last exchange: the signal that asks the ranks to stop, and whether all took part. */
int mpi_signal(void);
bool mpi_check_whole(struct error *error);

/* When rank 0 began its last answer, on this rank's clock, from the round trip of the offer. */
struct mpi_moment {
    uint64_t at_ns, error_ns;
};
struct mpi_moment mpi_moment(void);
