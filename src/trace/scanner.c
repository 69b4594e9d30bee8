#include "trace/scanner.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "trace/order.h"
#include "trace/plain.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
enum { DIGIT_LIMIT = 18, SECOND_DIGIT_LIMIT = 9, QUOTED_LIMIT = 100 };

#define LINE_LIMIT_BYTES (16 * MIB)

/* Under the scanner's stream, so that getline never holds more than the limit. */
struct line_source {
    int fd;
    size_t line_bytes; /* since the last newline */
};

static ssize_t read_source(void *cookie, char *bytes, size_t size_bytes)
{
    struct line_source *source = cookie;
    if (source->line_bytes > LINE_LIMIT_BYTES) {
        errno = EMSGSIZE;
        return -1;
    }
    const ssize_t got = read(source->fd, bytes, size_bytes);
    if (got <= 0)
        return got;
    const char *newline = memrchr(bytes, '\n', (size_t)got);
    source->line_bytes =
        newline ? (size_t)(bytes + got - newline) : source->line_bytes + (size_t)got;
    return got;
}

static int close_source(void *cookie)
{
    const struct line_source *source = cookie;
    return close(source->fd);
}

bool scanner_open(struct scanner *scanner, struct trace *trace, const char *path,
                  struct error *error)
{
    struct line_source *source = arena_alloc(&trace->arena, 1, sizeof *source);
    source->fd = open(file_input_path(path), O_RDONLY | O_CLOEXEC);
    const cookie_io_functions_t functions = {.read = read_source, .close = close_source};
    FILE *in = source->fd < 0 ? NULL : fopencookie(source, "r", functions);
    if (!in)
        return fail(error, STATUS_USAGE, "cannot read %s: %s", path, strerror(errno));
    *scanner = (struct scanner){.trace = trace,
                                .path = path,
                                .in = in,
                                .file_numbers = json_object(),
                                .last_file = TRACE_NO_FILE};
    scanner_next(scanner);
    return true;
}

void scanner_next(struct scanner *scanner)
{
    ssize_t length;
    while ((length = getline(&scanner->buffer, &scanner->buffer_bytes, scanner->in)) > 0 &&
           !ferror(scanner->in)) {
        char *line = scanner->buffer;
        scanner->line_number++;
        scanner->unterminated = line[length - 1] != '\n';
        const bool has_nul = !*line;
        make_plain(line, (size_t)length);
        if (*line == *BYTE_ORDER_MARK && starts_with(line, BYTE_ORDER_MARK))
            line += strlen(BYTE_ORDER_MARK);
        scanner->line = trim(line);
        if (*scanner->line || has_nul) /* which is no blank */
            return;
    }
    scanner->line = NULL;
}

bool scanner_close(struct scanner *scanner, struct error *error)
{
    const bool ok = !ferror(scanner->in);
    if (!ok && errno == EMSGSIZE)
        error_set(error, STATUS_USAGE, "%s is not a trace: it has a line of over %s", scanner->path,
                  format_bytes((double)LINE_LIMIT_BYTES).text);
    else if (!ok)
        error_set(error, STATUS_USAGE, "cannot read %s: %s", scanner->path, strerror(errno));
    const struct trace *trace = scanner->trace;
    for (size_t i = 0; i < trace->thread_count; i++)
        trace_order_events(trace->threads[i].events, trace->threads[i].event_count);
    fclose(scanner->in);
    free(scanner->buffer);
    json_decref(scanner->file_numbers);
    return ok;
}

bool scanner_reject(struct scanner *scanner, const char *remedy, struct error *error)
{
    if (scanner->unterminated) {
        scanner->trace->incomplete = true;
        scanner_note(scanner, "the file is cut off: its last line was left out");
        return true;
    }
    for (char *letter = scanner->line; *letter; letter++)
        if (iscntrl((unsigned char)*letter))
            *letter = *letter == '\t' ? ' ' : '?';
    return fail(error, STATUS_USAGE, "%s:%" PRIu64 ": cannot read '%.*s': %s", scanner->path,
                scanner->line_number, QUOTED_LIMIT, scanner->line, remedy);
}

void scanner_note(struct scanner *scanner, const char *text)
{
    struct trace *trace = scanner->trace;
    *ARENA_PUSH(&trace->arena, trace->notes, trace->note_count) =
        arena_printf(&trace->arena, "%s", text);
}

uint32_t scanner_file(struct scanner *scanner, const char *name, size_t length)
{
    struct trace *trace = scanner->trace;
    const char *last = scanner->last_file == TRACE_NO_FILE ? "" : trace->files[scanner->last_file];
    if (length && strncmp(last, name, length) == 0 && !last[length])
        return scanner->last_file;
    json_t *number = json_object_getn(scanner->file_numbers, name, length);
    if (!number) {
        number = json_count(trace->file_count);
        json_object_setn_new_nocheck(scanner->file_numbers, name, length, number);
        *ARENA_PUSH(&trace->arena, trace->files, trace->file_count) =
            arena_printf(&trace->arena, "%.*s", (int)length, name);
    }
    scanner->last_file = (uint32_t)json_integer_value(number);
    return scanner->last_file;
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
