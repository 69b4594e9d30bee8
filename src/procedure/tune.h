/* --tune: climbs to the engine, threads and depth with the most throughput that passes the gates,
 * or where the load has a rate, to the highest rate that does.
 */
#pragma once

#include "plan/search.h"
#include "supervisor/session.h"

struct tune_winner {
    const json_t *measured; /* its second measurement, in the session's result; NULL if none won */
    struct point asked;     /* a command for this repeats it */
};

/* Adds each point that it tries to the session's result. A dry run adds only those that it would
 * start from. The error is a refusal before the first run, a result not saved, or a signal. */
bool tune_search(struct session *session, struct plan *plan, const struct search *search,
                 struct tune_winner *winner, struct error *error);
