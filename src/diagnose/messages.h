/* The lines of a cufile.log, and its complaints in groups. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

struct message {
    const char *time, *level, *text;
    uint32_t pid;
    uint64_t line;
};

/* Cuts "DATE TIME [pid=1 tid=1] LEVEL  SOURCE:LINE TEXT" up in place. Leaves another line whole. */
bool message_parse(char *line, struct message *message);

/* Counts a complaint in `groups`, an object, with those that differ from it only in numbers. */
void messages_note(json_t *groups, const struct message *message);
/* [{cause, remedy, harmless, count, messages}], the gravest first. */
json_t *messages_explain(json_t *groups);
