#include "compare/sides.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

void sides_add(struct sides *sides, const char *name, json_t *results)
{
    if (!sides->results)
        sides->results = json_array();
    *ARENA_PUSH(&sides->arena, sides->items, sides->count) =
        (struct side){arena_printf(&sides->arena, "%s", name), json_array_size(sides->results),
                      json_array_size(results)};
    json_array_extend(sides->results, results);
}

void sides_free(struct sides *sides)
{
    json_decref(sides->results);
    arena_free(&sides->arena);
}

char *normal_key(struct arena *arena, const char *typed)
{
    char *key = trim(arena_printf(arena, "%s", typed + strspn(typed, " -")));
    for (char *letter = key; *letter; letter++)
        *letter = (char)(*letter == '-' ? '_' : tolower((unsigned char)*letter));
    return key;
}

static const char *value_of(struct speller *speller, const json_t *result, const json_t *point,
                            const char *key)
{
    const char *name = NULL;
    const json_t *label = NULL, *job = first_job(point);
    json_object_foreach(json_at(result, "labels"), name, label)
        if (names_equal(name, key))
            return spell_value(speller, NULL, label);
    const json_t *untranslated = json_object_get(json_at(job, "fio_options"), key);
    return untranslated ? spell_value(speller, NULL, untranslated)
                        : setting_given(speller, job, key);
}

/* By value: the results, each cut down to the points that have that value. */
static json_t *partition(struct speller *speller, const json_t *results, const char *key)
{
    json_t *parts = json_object(), *result = NULL, *point = NULL;
    size_t i = 0, j = 0;
    json_array_foreach(results, i, result) {
        json_t *copies = json_object();
        json_array_foreach(json_at(result, "points"), j, point) {
            const char *value = value_of(speller, result, point, key);
            value = *value ? value : "none";
            if (!json_object_get(parts, value))
                json_object_set_new(parts, value, json_array());
            if (!json_object_get(copies, value)) {
                json_t *copy = json_copy(result);
                json_object_set_new(copy, "points", json_array());
                json_object_set(copies, value, copy);
                json_array_append_new(json_object_get(parts, value), copy);
            }
            json_array_append(json_at(json_object_get(copies, value), "points"), point);
        }
        json_decref(copies);
    }
    return parts;
}

/* 4096 and 4K are the 4k of a result. */
static const char *normal_value(struct speller *speller, const char *key, const char *typed)
{
    const struct option_row *row = speller_row(speller, key);
    struct options options = {0};
    struct error unused;
    if (!row || !option_set(&options, row, typed, &speller->arena, &unused))
        return typed;
    json_t *value = option_json(&options, row);
    const char *text = arena_printf(&speller->arena, "%s", spell_value(speller, key, value));
    json_decref(value);
    return text;
}

static void add_part(struct sides *sides, const json_t *parts, const char *value)
{
    sides_add(sides, arena_printf(&sides->arena, "%s=%s", sides->key, value),
              json_object_get(parts, value));
}

static bool refuse(json_t *parts, const char *key, const char *absent, struct error *error)
{
    const char *value = NULL;
    const json_t *unused = NULL;
    if (absent)
        error_set(error, STATUS_USAGE, "--by: no point has %s=%s; the values are:", key, absent);
    else
        error_set(error, STATUS_USAGE,
                  "--by %s needs two values of that option or label, as a sweep gives; there is "
                  "only:",
                  key);
    json_object_foreach(parts, value, unused)
        error_append(error, " %s", value);
    return false;
}

/* With one value named, it is BASE and the others follow; with several, only they are compared. */
static bool add_parts(struct sides *sides, struct speller *speller, json_t *parts, char *named,
                      struct error *error)
{
    const char *value = NULL;
    const json_t *unused = NULL;
    while (named) {
        const char *typed = trim(strsep(&named, ","));
        value = json_object_get(parts, typed) ? typed : normal_value(speller, sides->key, typed);
        if (!json_object_get(parts, value))
            return refuse(parts, sides->key, typed, error);
        add_part(sides, parts, value);
        json_object_del(parts, value);
    }
    if (sides->count < 2 && sides->count + json_object_size(parts) < 2)
        return refuse(parts, sides->key, NULL, error);
    if (sides->count < 2)
        json_object_foreach(parts, value, unused)
            add_part(sides, parts, value);
    return true;
}

bool sides_split(struct sides *sides, const char *by, struct error *error)
{
    struct speller speller = speller_new();
    char *named = arena_printf(&sides->arena, "%s", by);
    sides->key = normal_key(&sides->arena, strsep(&named, "="));
    json_t *parts = partition(&speller, sides->results, sides->key);
    json_array_clear(sides->results);
    sides->items = NULL;
    sides->count = 0;
    const bool ok = add_parts(sides, &speller, parts, named, error);
    json_decref(parts);
    speller_free(&speller);
    return ok;
}
