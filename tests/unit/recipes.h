/* Jobs from a line of text. */
#pragma once

#include "options/recipe.h"

#include <criterion/criterion.h>
#include <string.h>

/* `settings` is "KEY=VALUE KEY=VALUE". */
static inline void add_settings(struct recipe *recipe, struct section *section,
                                const char *settings)
{
    struct error error;
    char *rest = arena_printf(&recipe->arena, "%s", settings);
    for (char *value; (value = strsep(&rest, " "));) {
        const char *key = strsep(&value, "=");
        cr_assert(!value || recipe_set(recipe, section, key, value, key, &error), "%s", error.text);
    }
}

/* `jobs` has ';' between the settings of one job and the next. They are named j0, j1 and so on. */
static inline void add_jobs(struct recipe *recipe, const char *jobs)
{
    char *rest = arena_printf(&recipe->arena, "%s", jobs);
    for (const char *settings; (settings = strsep(&rest, ";"));) {
        const char *name = arena_printf(&recipe->arena, "j%zu", recipe->job_count);
        add_settings(recipe, recipe_add_job(recipe, name), settings);
    }
}
