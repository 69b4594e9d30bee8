/* Cuts a trace where it pauses, or where its direction or size changes. */
#pragma once

#include "analyze/profile.h"

struct phase {
    size_t begin, end; /* in the requests */
    uint64_t start_ns, end_ns;
    bool after_pause;
    struct profile profile;
};

/* Every request lies in one phase. Their ends and profiles are left for the caller to fill. */
struct phase *phases_find(struct arena *arena, const struct request *requests, size_t count,
                          size_t *phase_count);
