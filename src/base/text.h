/* Small jobs on users' text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

/* Equal but for letter case, and for '-' against '_'. */
bool names_equal(const char *a, const char *b);

/* Finds the name nearest to a mistyped one: set `typed`, offer each valid name, read `best`. */
struct suggestion {
    const char *typed;
    const char *best; /* NULL while no name is near enough to be worth suggesting */
    size_t distance;
};
void suggestion_offer(struct suggestion *suggestion, const char *name);

/* Cuts white space from both ends, in place. */
char *trim(char *text);
bool starts_with(const char *text, const char *prefix);

/* Puts '?' for each control character, also those of UTF-8, which a terminal would obey. */
void mask_controls(char *text);
/* A copy with that done, for printing. */
struct masked_text {
    char text[4096];
};
struct masked_text masked(const char *text);

/* Writes one word so that a POSIX shell reads it back unchanged. */
void shell_quote(FILE *out, const char *word);
