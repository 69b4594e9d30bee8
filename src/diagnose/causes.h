/* What libcufile's messages mean, and what to do about them. */
#pragma once

#include <stdbool.h>

struct cause {
    const char *phrases; /* parts of messages, with '|' between them */
    const char *text;
    const char *remedy; /* NULL for a harmless one */
};

/* The gravest first. The cause with no phrases stands for every message that matches no other. */
extern const struct cause causes[];
extern const unsigned cause_count;

const struct cause *cause_of(const char *message);
