/* Values: quotes, comments and environment variables. */
#include "dialect/ini_value.h"

#include "base/memory_text.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Between double quotes, a backslash and one of the first stands for the second. */
static const char escape_letters[] = "\\\"$nr", escaped[] = "\\\"$\n\r";

struct scan {
    struct arena *arena;
    const char *at;
    enum ini_syntax syntax;
    FILE *out;
    struct error *error;
};

static size_t name_length(const char *text)
{
    size_t length = 0;
    while (text[length] == '_' || isalpha((unsigned char)text[length]) ||
           (length && isdigit((unsigned char)text[length])))
        length++;
    return length;
}

/* The '}' that closes what starts at `text`, or NULL. */
static const char *closing_brace(const char *text)
{
    for (size_t open = 1; *text; text++) {
        open += *text == '{';
        if (*text == '}' && --open == 0)
            return text;
    }
    return NULL;
}

static bool copy_character(struct scan *scan, unsigned nesting);

static bool copy_variable(struct scan *scan, unsigned nesting)
{
    const bool braced = scan->at[1] == '{';
    const char *start = scan->at + 1 + braced, *name_end = start + name_length(start);
    const char *end = braced ? closing_brace(start) : name_end;
    const bool has_default = braced && starts_with(name_end, ":-");
    if (name_end == start || !end || (end != name_end && !has_default) || nesting > 8)
        return fail(scan->error, STATUS_USAGE, "write a variable as ${NAME} or ${NAME:-default}");
    const char *name = arena_printf(scan->arena, "%.*s", (int)(name_end - start), start);
    const char *value = getenv(name);
    if (has_default && !(value && *value)) {
        for (scan->at = name_end + 2; scan->at < end;)
            if (!copy_character(scan, nesting + 1))
                return false;
    } else if (value) {
        fputs(value, scan->out);
    } else {
        return fail(scan->error, STATUS_USAGE,
                    "the environment variable %s is not set; export it, or write ${%s:-default}",
                    name, name);
    }
    scan->at = end + braced;
    return true;
}

static bool copy_character(struct scan *scan, unsigned nesting)
{
    const char *at = scan->at;
    if (*at == '$' && (at[1] == '{' || (scan->syntax == INI_NATIVE && name_length(at + 1))))
        return copy_variable(scan, nesting);
    fputc(*scan->at++, scan->out);
    return true;
}

static bool copy_quoted(struct scan *scan)
{
    const char quote = *scan->at++;
    while (*scan->at && *scan->at != quote) {
        const char *escape =
            *scan->at == '\\' && scan->at[1] ? strchr(escape_letters, scan->at[1]) : NULL;
        if (quote == '\'') {
            fputc(*scan->at++, scan->out);
        } else if (escape) {
            fputc(escaped[escape - escape_letters], scan->out);
            scan->at += 2;
        } else if (!copy_character(scan, 0)) {
            return false;
        }
    }
    if (!*scan->at)
        return fail(scan->error, STATUS_USAGE, "the closing %c is missing", quote);
    const char *rest = scan->at + 1 + strspn(scan->at + 1, " \t");
    if (!strchr("#;", *rest))
        return fail(scan->error, STATUS_USAGE,
                    "'%s' follows the closing quote; put the whole value in quotes", rest);
    return true;
}

/* `typed` is what follows the '='. */
static bool copy_plain(struct scan *scan, const char *typed)
{
    size_t length = 0;
    while (typed[length] &&
           !(strchr("#;", typed[length]) &&
             (scan->syntax == INI_FIO || (length && isblank((unsigned char)typed[length - 1])))))
        length++;
    scan->at = trim(arena_printf(scan->arena, "%.*s", (int)length, typed));
    if (scan->syntax == INI_NATIVE && starts_with(scan->at, "~/"))
        scan->at = arena_printf(scan->arena, "${HOME}%s", scan->at + 1);
    while (*scan->at)
        if (!copy_character(scan, 0))
            return false;
    return true;
}

const char *ini_value(struct arena *arena, const struct ini_entry *entry, enum ini_syntax syntax,
                      struct error *error)
{
    if (!entry->typed)
        return "1";
    struct memory_text copy;
    struct scan scan = {arena, entry->typed + strspn(entry->typed, " \t"), syntax,
                        memory_text_open(&copy), error};
    const bool quoted = syntax == INI_NATIVE && (*scan.at == '"' || *scan.at == '\'');
    const bool ok = quoted ? copy_quoted(&scan) : copy_plain(&scan, entry->typed);
    char *text = memory_text_close(&copy);
    const char *value = ok ? arena_printf(arena, "%s", text) : NULL;
    free(text);
    if (!ok)
        error_prefix(error, "%s", entry->origin);
    return value;
}

void ini_quote(FILE *out, const char *value)
{
    const size_t length = strlen(value);
    if (length && !strpbrk(value, "\"'$#;\n\r") && *value != '~' &&
        !strstr(value, NO_BREAK_SPACE) && !isspace((unsigned char)value[0]) &&
        !isspace((unsigned char)value[length - 1])) {
        fputs(value, out);
        return;
    }
    fputc('"', out);
    for (; *value; value++) {
        const char *special = strchr(escaped, *value);
        if (special)
            fputc('\\', out);
        fputc(special ? escape_letters[special - escaped] : *value, out);
    }
    fputc('"', out);
}
