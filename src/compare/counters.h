/* What the kernel's counters under the targets say of the two sides, where they clearly differ. */
#pragma once

#include "base/units.h"
#include "compare/pair.h"

enum { COUNTER_CHANGES_MAX = 7 };

struct counter_change {
    const char *what; /* starts with "device: " */
    struct short_text base, new;
};

/* Returns how many there are. */
size_t counters_compare(const struct pair *pair,
                        struct counter_change changes[static COUNTER_CHANGES_MAX]);
