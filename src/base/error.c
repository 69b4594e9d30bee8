#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_set(struct error *error, enum status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(error->text, sizeof error->text, format, args);
    va_end(args);
    error->status = status;
    error->kind = ERROR_OTHER;
    error->remedy_at = 0;
}

void error_prefix(struct error *error, const char *format, ...)
{
    const struct error cause = *error;
    va_list args;
    va_start(args, format);
    vsnprintf(error->text, sizeof error->text, format, args);
    va_end(args);
    error_append(error, ": %s", cause.text);
}

void error_append(struct error *error, const char *format, ...)
{
    const size_t used = strlen(error->text);
    va_list args;
    va_start(args, format);
    vsnprintf(error->text + used, sizeof error->text - used, format, args);
    va_end(args);
    error->remedy_at = 0;
}

bool error_add_remedy(struct error *error, const char *remedy)
{
    error_append(error, "; ");
    const size_t at = strlen(error->text);
    error_append(error, "%s", remedy);
    error->remedy_at = at;
    return false;
}
