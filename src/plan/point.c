#include "plan/point.h"

#include <stdarg.h>
#include <stdio.h>

void point_skip(struct point *point, struct arena *arena, const struct error *reason)
{
    point->skip_reason = arena_printf(arena, "%s", reason->text);
    point->skip_status = reason->status;
}

void job_note(struct job *job, struct arena *arena, const char *format, ...)
{
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    text_list_add_once(&job->notes, arena, text);
}
