#include "diagnose/messages.h"

#include "base/json.h"
#include "base/text.h"
#include "diagnose/causes.h"
#include "gpu/gds.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_GROUPS = 1000, SHAPE_BYTES = 200, TIME_BYTES = 32 };

static char *next_word(char *word)
{
    while (*word && *word != ' ')
        word++;
    while (*word == ' ')
        *word++ = '\0';
    return word;
}

bool message_parse(char *line, struct message *message)
{
    char *ids = strstr(line, " [pid="), *end = ids ? strchr(ids, ']') : NULL;
    if (!end || end[1] != ' ' || !isupper((unsigned char)end[2]))
        return false;
    *ids = '\0';
    message->time = line;
    message->pid = (uint32_t)strtoul(ids + strlen(" [pid="), NULL, 10);
    message->level = end + 2;
    message->text = next_word(next_word(end + 2));
    return true;
}

/* Copies the text with '#' for each number but a code. Returns the last code, or 0. */
static long shape_of(const char *text, char *shape, size_t size)
{
    long code = 0;
    const char *word = "";
    size_t length = 0;
    for (const char *at = text; *at && length + 1 < size;) {
        const char *end = at;
        while (isalnum((unsigned char)*end) || *end == '_')
            end++;
        end += end == at;
        const bool number = isdigit((unsigned char)*at), negative = at > text && at[-1] == '-';
        const bool is_code = number && end - at <= 4 && (negative || starts_with(word, "err"));
        if (is_code) { /* a small number after "error" may be CUDA's, and -1 says nothing */
            const long value = strtol(at, NULL, 10);
            if (value > EHWPOISON || starts_with(word, "errno") || (negative && value > 1))
                code = value;
        }
        if (isalnum((unsigned char)*at))
            word = at;
        if (number && !is_code)
            shape[length++] = '#';
        else
            while (at < end && length + 1 < size)
                shape[length++] = *at++;
        at = end;
    }
    shape[length] = '\0';
    return code;
}

static json_t *clean_text(const char *text, int most_bytes)
{
    char clean[2 * SHAPE_BYTES];
    snprintf(clean, sizeof clean, "%.*s", most_bytes, text);
    mask_controls(clean);
    return json_text(clean);
}

static json_t *new_group(const struct message *message, long code)
{
    const char *meaning = code && code <= EHWPOISON ? strerror((int)code) : gds_error_text(code);
    return json_pack("{s:o, s:o, s:o, s:o, s:i, s:o, s:o}", "level",
                     clean_text(message->level, TIME_BYTES), "text",
                     clean_text(message->text, 2 * SHAPE_BYTES), "code",
                     code ? json_integer(code) : json_null(), "code_text", json_text(meaning),
                     "count", 0, "first_line", json_count(message->line), "first_time",
                     clean_text(message->time, TIME_BYTES));
}

void messages_note(json_t *groups, const struct message *message)
{
    const char *level = message->level;
    if (strcmp(level, "NOTICE") == 0 ? !*cause_of(message->text)->phrases
                                     : !strchr("EWF", *level)) /* ERROR, WARN, FATAL */
        return;
    char shape[SHAPE_BYTES];
    shape[0] = *level;
    if (strstr(message->text, "dev_no: 0:")) /* the major number 0 has a cause of its own */
        shape[0] = '0';
    const long code = shape_of(message->text, shape + 1, sizeof shape - 1);
    json_t *group = json_object_get(groups, shape);
    const bool overflows = !group && json_object_size(groups) >= MOST_GROUPS;
    if (overflows)
        group = json_object_get(groups, "");
    if (!group) {
        struct message first = *message;
        first.text = overflows ? "(messages of further kinds)" : first.text;
        group = new_group(&first, overflows ? 0 : code);
        json_object_set_new_nocheck(groups, overflows ? "" : shape, group);
    }
    json_t *count = json_object_get(group, "count");
    json_integer_set(count, json_integer_value(count) + 1);
}

json_t *messages_explain(json_t *groups)
{
    json_t *explained = json_array();
    for (const struct cause *cause = causes; cause < causes + cause_count; cause++) {
        json_t *messages = json_array(), *group = NULL;
        const char *shape = NULL;
        json_int_t count = 0;
        json_object_foreach(groups, shape, group) {
            if (cause_of(json_text_at(group, "text")) != cause)
                continue;
            json_array_append(messages, group);
            count += json_integer_value(json_object_get(group, "count"));
        }
        if (count)
            json_array_append_new(explained,
                                  json_pack("{s:s, s:s?, s:b, s:I, s:O}", "cause", cause->text,
                                            "remedy", cause->remedy, "harmless", !cause->remedy,
                                            "count", count, "messages", messages));
        json_decref(messages);
    }
    return explained;
}
