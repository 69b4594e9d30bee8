#include "trace/trace.h"

#include "base/json.h"

#include <string.h>

uint32_t trace_file_number(struct trace *trace, const char *name, size_t length)
{
    const char *last = trace->file_count ? trace->files[trace->last_file] : NULL;
    if (last && strncmp(last, name, length) == 0 && !last[length])
        return trace->last_file;
    if (!trace->file_numbers)
        trace->file_numbers = json_object();
    trace->last_file = json_intern(trace->file_numbers, name, length);
    if (trace->last_file == trace->file_count)
        *ARENA_PUSH(&trace->arena, trace->files, trace->file_count) =
            arena_printf(&trace->arena, "%.*s", (int)length, name);
    return trace->last_file;
}
