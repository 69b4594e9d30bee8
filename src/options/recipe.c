#include "options/recipe.h"

#include "base/text.h"

#include <stdarg.h>
#include <string.h>

struct section *recipe_add_job(struct recipe *recipe, const char *name)
{
    struct section *section = ARENA_PUSH(&recipe->arena, recipe->jobs, recipe->job_count);
    section->name = arena_printf(&recipe->arena, "%s", name);
    return section;
}

bool recipe_set(struct recipe *recipe, struct section *section, const char *key, const char *value,
                const char *origin, struct error *error)
{
    const struct option_row *row = option_find(key, error);
    if (!row) {
        error_prefix(error, "%s", origin);
        return false;
    }
    struct arena *arena = &recipe->arena;
    *ARENA_PUSH(arena, section->settings, section->count) =
        (struct setting){row, arena_printf(arena, "%s", value), arena_printf(arena, "%s", origin)};
    return true;
}

static bool same_key(const char *pair, const char *other)
{
    struct arena arena = {0};
    const bool same = names_equal(arena_printf(&arena, "%.*s", (int)strcspn(pair, "= "), pair),
                                  arena_printf(&arena, "%.*s", (int)strcspn(other, "= "), other));
    arena_free(&arena);
    return same;
}

static bool sets_block_size(const struct option_row *row)
{
    return row->offset == offsetof(struct options, block_bytes) || row->type == OPTION_MIX;
}

bool setting_overrides(const struct setting *later, const struct setting *earlier)
{
    const struct option_row *row = later->row;
    if (sets_block_size(row) && sets_block_size(earlier->row))
        return true;
    if (row != earlier->row || row->type == OPTION_LIST)
        return false;
    return row->type != OPTION_PAIRS || same_key(later->value, earlier->value);
}

void recipe_note(struct recipe *recipe, const char *format, ...)
{
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    text_list_add_once(&recipe->notes, &recipe->arena, text);
}

void recipe_free(struct recipe *recipe)
{
    arena_free(&recipe->arena);
    *recipe = (struct recipe){0};
}
