#include "trace/scanner.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "trace/plain.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
enum { DIGIT_LIMIT = 18, SECOND_DIGIT_LIMIT = 9, QUOTED_LIMIT = 100 };

#define LINE_LIMIT_BYTES (16 * MIB)

bool scanner_open(struct scanner *scanner, struct trace *trace, const char *path,
                  struct error *error)
{
    FILE *in = fopen(file_input_path(path), "re");
    if (!in)
        return fail(error, STATUS_USAGE, "cannot read %s: %s", path, strerror(errno));
    *scanner = (struct scanner){
        .trace = trace, .path = path, .in = in, .buffer = xcalloc(LINE_LIMIT_BYTES + 1, 1)};
    scanner_next(scanner);
    return true;
}

void scanner_next(struct scanner *scanner)
{
    char *const end = &scanner->buffer[LINE_LIMIT_BYTES];
    *end = '\n'; /* fgets puts its NUL there only when it has filled the buffer */
    while (fgets(scanner->buffer, LINE_LIMIT_BYTES + 1, scanner->in) && !ferror(scanner->in)) {
        scanner->too_long = *end == '\0';
        if (scanner->too_long)
            break;
        char *line = scanner->buffer;
        scanner->line_number++;
        scanner->unterminated = feof(scanner->in);
        const bool has_nul = !*line;
        make_plain(line, strlen(line));
        if (*line == *BYTE_ORDER_MARK && starts_with(line, BYTE_ORDER_MARK))
            line += strlen(BYTE_ORDER_MARK);
        scanner->line = trim(line);
        if (*scanner->line || has_nul) /* a line that starts with a NUL is not blank */
            return;
    }
    scanner->line = NULL;
}

bool scanner_close(struct scanner *scanner, struct error *error)
{
    const bool ok = !scanner->too_long && !ferror(scanner->in);
    if (scanner->too_long)
        error_set(error, STATUS_USAGE, "%s is not a trace: it has a line of over %s", scanner->path,
                  format_bytes((double)LINE_LIMIT_BYTES).text);
    else if (!ok)
        error_set(error, STATUS_USAGE, "cannot read %s: %s", scanner->path, strerror(errno));
    fclose(scanner->in);
    free(scanner->buffer);
    return ok;
}

bool scanner_reject(struct scanner *scanner, const char *remedy, struct error *error)
{
    if (scanner->unterminated) {
        scanner->trace->incomplete = true;
        TRACE_NOTE(scanner->trace, "the file is cut off: its last line was left out");
        return true;
    }
    for (char *letter = scanner->line; *letter; letter++)
        if (iscntrl((unsigned char)*letter))
            *letter = *letter == '\t' ? ' ' : '?';
    return fail(error, STATUS_USAGE, "%s:%" PRIu64 ": cannot read '%.*s': %s", scanner->path,
                scanner->line_number, QUOTED_LIMIT, scanner->line, remedy);
}

void scanner_add_event(struct trace_thread *thread, const struct trace_event *event)
{
    const size_t count = thread->event_count++;
    if ((count & (count - 1)) == 0)
        thread->events = xreallocarray(thread->events, 2 * count, sizeof *event);
    thread->events[count] = *event;
}

static bool end_word(const char **cursor, const char *end)
{
    if (*end && !scan_is_blank(*end))
        return false;
    while (scan_is_blank(*end))
        end++;
    *cursor = end;
    return true;
}

bool scan_word(const char **cursor, const char *word)
{
    const char *at = *cursor;
    for (; *word && *at == *word; word++)
        at++;
    return !*word && end_word(cursor, at);
}

static size_t read_digits(const char *text, size_t limit, uint64_t *value)
{
    size_t count = 0;
    uint64_t sum = 0;
    for (; count < limit && text[count] >= '0' && text[count] <= '9'; count++)
        sum = sum * 10 + (uint64_t)(text[count] - '0');
    *value = sum;
    return count;
}

bool scan_number(const char **cursor, uint64_t *value)
{
    const size_t count = read_digits(*cursor, DIGIT_LIMIT, value);
    return count && end_word(cursor, *cursor + count);
}

bool scan_seconds(const char **cursor, uint64_t *ns)
{
    uint64_t seconds, fraction = 0;
    const char *at = *cursor + read_digits(*cursor, SECOND_DIGIT_LIMIT, &seconds);
    if (at == *cursor)
        return false;
    if (*at == '.') {
        size_t count = read_digits(++at, SECOND_DIGIT_LIMIT, &fraction);
        for (at += count; count < SECOND_DIGIT_LIMIT; count++)
            fraction *= 10;
    }
    *ns = seconds * NS_PER_SECOND + fraction;
    return end_word(cursor, at);
}
