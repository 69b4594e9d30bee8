#include "trace/load.h"

#include "base/json.h"
#include "base/output.h"
#include "base/sort.h"
#include "trace/darshan.h"
#include "trace/iolog.h"
#include "trace/native.h"

#include <stdlib.h>
#include <string.h>

static bool read_lines(struct scanner *scanner, const char *layer, struct error *error)
{
    if (!scanner->line)
        return fail(error, STATUS_USAGE, "%s is empty", scanner->path);
    const bool iolog = iolog_recognise(scanner->line);
    if ((iolog || *scanner->line == '#') && strchr(scanner->line, '\r'))
        return fail(error, STATUS_USAGE,
                    "the lines of %s end in a carriage return alone; save it with newlines",
                    scanner->path);
    if (!(iolog ? iolog_read(scanner, error) : darshan_read(scanner, layer, error)))
        return false;
    return scanner->trace->format ||
           fail(
               error, STATUS_USAGE,
               "%s is not a trace: expected a file of `gpuio trace` by its name, or as plain UTF-8 "
               "text a fio iolog, a cufile.log, or the output of darshan-dxt-parser or gds_stats. "
               "Unpack a compressed file first, and pipe text in as -",
               scanner->path);
}

static bool read_text(struct trace *trace, const char *path, const char *layer, struct error *error)
{
    struct scanner scanner;
    if (!scanner_open(&scanner, trace, path, error))
        return false;
    const bool ok = read_lines(&scanner, layer, error);
    return scanner_close(&scanner, error) && ok;
}

/* Lets every user of a trace add times without overflow. */
static bool check_times(const struct trace *trace, const char *path, struct error *error)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < trace->thread_count; i++) {
        const struct trace_event *events = trace->threads[i].events;
        for (size_t k = 0; k < trace->threads[i].event_count; k++)
            bits |= events[k].start_ns |
                    (events[k].duration_ns == TRACE_UNTIMED ? 0 : events[k].duration_ns);
    }
    return bits >> 62 == 0 ||
           fail(error, STATUS_USAGE, "%s is damaged: it has times of over a century", path);
}

bool trace_load(struct trace *trace, const char *path, const char *layer, struct error *error)
{
    *trace = (struct trace){0};
    output_protect_input(path);
    if (trace_is_native(path) ? !trace_read_native(trace, path, error)
                              : !read_text(trace, path, layer, error))
        return false;
    if (!check_times(trace, path, error))
        return false;
    /* Events are recorded as they end. */
    for (size_t i = 0; i < trace->thread_count; i++)
        sort_by_key(trace->threads[i].events, trace->threads[i].event_count,
                    sizeof(struct trace_event), offsetof(struct trace_event, start_ns));
    return !layer || strcmp(trace->format, "darshan-dxt") == 0 ||
           fail(error, STATUS_USAGE, "--layer is for Darshan's text, which %s is not", path);
}

void trace_free(struct trace *trace)
{
    for (size_t i = 0; i < trace->thread_count; i++)
        free(trace->threads[i].events);
    json_decref(trace->file_numbers);
    arena_free(&trace->arena);
    *trace = (struct trace){0};
}
