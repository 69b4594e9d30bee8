#include "dialect/ini.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

#include <stdlib.h>
#include <string.h>

enum { FILE_LIMIT_BYTES = 4 * MIB, LINE_LIMIT = 100000, INCLUDE_LIMIT = 8 };

static bool read_file(struct ini *ini, const char *path, unsigned nesting, struct error *error);

static void add_section(struct ini *ini, const char *name, const char *origin)
{
    *ARENA_PUSH(&ini->arena, ini->sections, ini->count) =
        (struct ini_section){.name = name, .origin = origin};
}

static bool is_blank_or_comment(const char *text)
{
    return strchr("#;", text[strspn(text, " \t")]) != NULL;
}

static bool read_header(struct ini *ini, char *line, const char *place, struct error *error)
{
    char *end = strchr(line, ']');
    while (end && !is_blank_or_comment(end + 1))
        end = strchr(end + 1, ']');
    if (!end)
        return fail(error, STATUS_USAGE, "%s: a section starts with [NAME] on a line of its own",
                    place);
    *end = '\0';
    const char *name = trim(line + 1);
    if (!*name)
        return fail(error, STATUS_USAGE, "%s: the section needs a name between [ and ]", place);
    add_section(ini, name, place);
    return true;
}

static bool read_include(struct ini *ini, const char *path, const struct ini_entry *entry,
                         unsigned nesting, struct error *error)
{
    const char *name = ini_value(&ini->arena, entry, INI_NATIVE, error);
    if (!name)
        return false;
    if (nesting == INCLUDE_LIMIT)
        return ini_fail(entry, error, "more than %d deep; does %s include itself?", INCLUDE_LIMIT,
                        name);
    const bool has_folder = *name != '/' && !starts_with(path, "/dev/");
    const int folder_length = has_folder ? (int)(basename(path) - path) : 0;
    if (read_file(ini, arena_printf(&ini->arena, "%.*s%s", folder_length, path, name), nesting + 1,
                  error))
        return true;
    if (error->kind == ERROR_UNREADABLE)
        error_prefix(error, "%s", entry->origin);
    return error_classify(error, ERROR_OTHER); /* only the innermost include is named */
}

static bool read_line(struct ini *ini, const char *path, char *line, const char *place,
                      unsigned nesting, struct error *error)
{
    if (*line == '[')
        return read_header(ini, line, place, error);
    const size_t key_length = strcspn(line, " \t=#;");
    const char *rest = line + key_length + strspn(line + key_length, " \t");
    struct ini_entry entry = {.key = arena_printf(&ini->arena, "%.*s", (int)key_length, line)};
    entry.origin = arena_printf(&ini->arena, "%s: %s", place, entry.key);
    if (names_equal(entry.key, "include")) {
        entry.typed = rest + (*rest == '=');
        return read_include(ini, path, &entry, nesting, error);
    }
    if (key_length == 0 || (*rest != '=' && !is_blank_or_comment(rest)))
        return fail(error, STATUS_USAGE, "%s: expected KEY = VALUE or [SECTION], not '%.60s'",
                    place, line);
    entry.typed = *rest == '=' ? rest + 1 : NULL;
    if (ini->count == 0)
        add_section(ini, "global", place);
    struct ini_section *section = &ini->sections[ini->count - 1];
    *ARENA_PUSH(&ini->arena, section->entries, section->count) = entry;
    return true;
}

/* Text from a web page has no-break spaces. Those inside a word or in quotes are kept. */
static char *plain_spaces(char *line)
{
    const size_t width = strlen(NO_BREAK_SPACE);
    const char *quote = line + strcspn(line, "\"'");
    for (char *at = line; (at = strstr(at, NO_BREAK_SPACE)) && at < quote; at += width)
        if (at == line || strchr(" \t=", at[-1]) || strchr(" \t=#;", at[width]) ||
            starts_with(at + width, NO_BREAK_SPACE))
            memset(at, ' ', width);
    return line;
}

static bool read_text(struct ini *ini, const char *path, const char *text, unsigned nesting,
                      struct error *error)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (starts_with(text, byte_order_mark))
        text += strlen(byte_order_mark);
    for (size_t number = 1; *text; number++) {
        if (++ini->lines_read > LINE_LIMIT)
            return fail(error, STATUS_USAGE, "%s has more than %d lines; is it a job file?",
                        ini->path, LINE_LIMIT);
        const size_t length = strcspn(text, "\r\n");
        char *line =
            trim(plain_spaces(memcpy(arena_alloc(&ini->arena, length + 1, 1), text, length)));
        text += length;
        text += starts_with(text, "\r\n") ? 2 : *text != '\0';
        if (!is_blank_or_comment(line) &&
            !read_line(ini, path, line, arena_printf(&ini->arena, "%s:%zu", path, number), nesting,
                       error))
            return false;
    }
    return true;
}

static bool read_file(struct ini *ini, const char *path, unsigned nesting, struct error *error)
{
    size_t size = 0;
    char *text = file_read(path, FILE_LIMIT_BYTES, &size, error);
    if (!text)
        return false;
    const bool ok =
        strlen(text) == size
            ? read_text(ini, strcmp(path, "-") == 0 ? "stdin" : path, text, nesting, error)
            : fail(error, STATUS_USAGE, "%s is not plain text; if it is UTF-16, save it as UTF-8",
                   path);
    free(text);
    return ok;
}

bool ini_read_file(struct ini *ini, const char *path, struct error *error)
{
    ini->path = strcmp(path, "-") == 0 ? "stdin" : path;
    return read_file(ini, path, 0, error);
}

bool ini_read_text(struct ini *ini, const char *path, const char *text, struct error *error)
{
    ini->path = path;
    return read_text(ini, path, text, 0, error);
}

bool ini_is_global(const struct ini_section *section)
{
    return names_equal(section->name, "global");
}
