#include "dialect/translate.h"

#include "base/arith.h"
#include "target/target.h"

#include <stdlib.h>
#include <string.h>

void translate_text(const struct translation *out, const char *key, const char *value)
{
    struct error error;
    const char *origin = arena_printf(&out->recipe->arena, "%s: %s", out->origin, key);
    if (!recipe_set(out->recipe, out->section, key, value, origin, &error))
        abort();
}

void translate_number(const struct translation *out, const char *key, uint64_t value)
{
    struct error unused;
    translate_text(out, key, option_spell_number(option_find(key, &unused), value).text);
}

void translate_toggle(const struct translation *out, const char *key, bool on)
{
    translate_text(out, key, on ? "on" : "off");
}

void translate_size_range(const struct translation *out, uint64_t first_bytes, uint64_t last_bytes,
                          uint64_t step_bytes)
{
    const uint64_t steps = (last_bytes - first_bytes) / step_bytes;
    const uint64_t kept = MIN(steps, SIZE_MIX_LIMIT - 1);
    if (steps == 0) {
        translate_number(out, "bs", first_bytes);
        return;
    }
    if (kept < steps)
        recipe_note(out->recipe, "the range of block sizes is thinned to %d, evenly spaced",
                    SIZE_MIX_LIMIT);
    const char *mix = "";
    for (uint64_t i = 0; i <= kept; i++) {
        const uint64_t step = i * (steps / kept) + i * (steps % kept) / kept;
        mix = arena_printf(&out->recipe->arena, "%s%s%s", mix, i ? "+" : "",
                           spell_size(first_bytes + step * step_bytes).text);
    }
    translate_text(out, "bs-mix", mix);
}

const char *flag_value(const struct recipe *recipe, const char *key)
{
    for (size_t i = 0; i < recipe->flags.count; i++)
        if (strcmp(recipe->flags.settings[i].row->name, key) == 0)
            return recipe->flags.settings[i].value;
    return NULL;
}

uint64_t existing_bytes(const char *path)
{
    const struct target file = target_at(path);
    return file.exists ? file.size_bytes : AUTO;
}
