/* What libcufile's messages mean, and what to do about them. */
#pragma once

#include <stdbool.h>

struct cause {
    const char *phrases; /* parts of messages, with '|' between them */
    const char *text, *remedy;
    bool harmless;
};

/* The gravest first. Every message has one: the last but the harmless is for any other. */
extern const struct cause causes[];
extern const unsigned cause_count;

const struct cause *cause_of(const char *message);
