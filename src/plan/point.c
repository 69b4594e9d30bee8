#include "plan/point.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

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

void point_warn(struct point *point, struct arena *arena, enum warning warning, const char *message)
{
    for (size_t i = 0; i < point->warning_count; i++)
        if (strcmp(point->warnings[i].message, message) == 0)
            return;
    *ARENA_PUSH(arena, point->warnings, point->warning_count) =
        (struct point_warning){warning, message};
}
