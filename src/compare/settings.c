#include "compare/settings.h"

#include "options/option_table.h"
#include "result/likeness.h"

#include <math.h>

struct speller speller_new(void)
{
    struct speller speller = {.rows = json_object(), .defaults = json_object()};
    struct options options;
    options_init(&options, &speller.arena);
    for (size_t i = 0; i < option_row_count; i++) {
        const struct short_text key = option_key(&option_rows[i]);
        json_t *value = option_json(&options, &option_rows[i]);
        json_object_set_new(speller.rows, key.text, json_count(i));
        json_object_set_new(speller.defaults, key.text,
                            json_string(spell_value(&speller, key.text, value)));
        json_decref(value);
    }
    return speller;
}

void speller_free(struct speller *speller)
{
    json_decref(speller->rows);
    json_decref(speller->defaults);
    arena_free(&speller->arena);
}

const struct option_row *speller_row(const struct speller *speller, const char *key)
{
    const json_t *index = json_object_get(speller->rows, key);
    return index ? &option_rows[json_integer_value(index)] : NULL;
}

static const char *spell_number(struct speller *speller, const char *key, double number)
{
    const struct option_row *row = speller_row(speller, key);
    if (row && row->type == OPTION_TIME && number >= 0 && number < 1e9)
        return arena_printf(&speller->arena, "%s",
                            spell_duration((uint64_t)llround(number * NS_PER_SECOND)).text);
    if (row && row->type == OPTION_SIZE && number >= 0 && number < 9e18)
        return arena_printf(&speller->arena, "%s", spell_size((uint64_t)number).text);
    return arena_printf(&speller->arena, "%.15g", number);
}

static const char *spell_members(struct speller *speller, const json_t *value)
{
    const char *text = "", *name = NULL;
    const json_t *member = NULL;
    size_t i = 0;
    json_array_foreach(value, i, member)
        text = arena_printf(&speller->arena, "%.2000s%s%s", text, i ? "," : "",
                            spell_value(speller, NULL, member));
    json_object_foreach((json_t *)value, name, member)
        text = arena_printf(&speller->arena, "%.2000s%s%s=%s", text, *text ? " " : "", name,
                            spell_value(speller, NULL, member));
    return text;
}

const char *spell_value(struct speller *speller, const char *key, const json_t *value)
{
    if (json_is_string(value))
        return json_string_value(value);
    if (json_is_number(value))
        return spell_number(speller, key, json_number_value(value));
    if (json_is_boolean(value))
        return json_is_true(value) ? "on" : "off";
    return spell_members(speller, value);
}

const char *setting_used(struct speller *speller, const json_t *job, const char *key)
{
    const json_t *value = json_object_get(json_object_get(job, "options"), key);
    const char *initial = json_string_value(json_object_get(speller->defaults, key));
    return (!value || json_is_null(value)) && initial ? initial : spell_value(speller, key, value);
}

const char *setting_given(struct speller *speller, const json_t *job, const char *key)
{
    return job_left_to_gpuio(job, key) ? "auto" : setting_used(speller, job, key);
}
