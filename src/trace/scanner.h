/* What the readers of traces in text share: lines, numbers, and a trace that grows. */
#pragma once

#include "trace/trace.h"

#include <stdio.h>

struct scanner {
    struct trace *trace;
    const char *path;
    FILE *in;
    char *line; /* trimmed and not blank; NULL at the end */
    uint64_t line_number;
    bool unterminated; /* the line has no newline, so it may have been cut off */
    char *buffer;
    bool too_long; /* a line of over the limit ended the reading */
};

/* Opens the text, "-" for stdin, and reads its first line. */
bool scanner_open(struct scanner *scanner, struct trace *trace, const char *path,
                  struct error *error);
void scanner_next(struct scanner *scanner);
/* Fails if the text could not be read to its end. */
bool scanner_close(struct scanner *scanner, struct error *error);

/* Refuses the current line; but a last line that was cut off is only noted, and yields true. */
bool scanner_reject(struct scanner *scanner, const char *remedy, struct error *error);
void scanner_add_event(struct trace_thread *thread, const struct trace_event *event);

static inline bool scan_is_blank(char letter)
{
    return letter == ' ' || letter == '\t';
}

/* Each takes one whole word and the blanks after it, or else leaves the cursor alone. */
bool scan_word(const char **cursor, const char *word);
bool scan_number(const char **cursor, uint64_t *value); /* under 10^18 */
bool scan_seconds(const char **cursor, uint64_t *ns);
