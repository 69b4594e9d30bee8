#include "mpi/wire.h"

#include "mpi/mpi.h"

#include <stdlib.h>
#include <string.h>

/* Each byte becomes the character of that number. */
json_t *wire_pack_text(const char *text)
{
    if (!text)
        return json_null();
    char *wide = xcalloc(2, strlen(text) + 1), *out = wide;
    for (const unsigned char *in = (const unsigned char *)text; *in; in++) {
        if (*in >= 0x80)
            *out++ = (char)(0xc0 | *in >> 6);
        *out++ = (char)(*in >= 0x80 ? *in & 0xbf : *in);
    }
    json_t *packed = json_string(wide);
    free(wide);
    return packed;
}

const char *wire_unpack_text(struct arena *arena, const char *packed)
{
    char *text = arena_alloc(arena, strlen(packed) + 1, 1), *out = text;
    for (const unsigned char *in = (const unsigned char *)packed; *in; in += *in >= 0x80 ? 2 : 1)
        *out++ = (char)(*in >= 0x80 ? in[0] << 6 | (in[1] & 0x3f) : *in);
    return text;
}

static json_t *pack_section(const struct section *section)
{
    json_t *settings = json_array();
    for (const struct setting *at = section->settings;
         section->count && at < section->settings + section->count; at++)
        json_array_append_new(settings, json_pack("{s:s, s:o, s:o}", "key", at->row->name, "value",
                                                  wire_pack_text(at->value), "origin",
                                                  json_text(at->origin)));
    return json_pack("{s:o, s:o}", "name", wire_pack_text(section->name), "settings", settings);
}

static bool unpack_section(struct recipe *recipe, struct section *section, const json_t *packed,
                           struct error *error)
{
    size_t i = 0;
    const json_t *setting = NULL;
    json_array_foreach(json_at(packed, "settings"), i, setting)
        if (!recipe_set(recipe, section, json_text_at(setting, "key"),
                        wire_unpack_text(&recipe->arena, json_text_at(setting, "value")),
                        json_text_at(setting, "origin"), error))
            return false;
    return true;
}

bool wire_share_recipe(struct recipe *recipe, struct error *error)
{
    if (mpi_is_alone())
        return true;
    json_t *jobs = json_array();
    for (size_t i = 0; i < recipe->job_count; i++)
        json_array_append_new(jobs, pack_section(&recipe->jobs[i]));
    json_t *packed = mpi_broadcast("recipe", json_pack("{s:o, s:o, s:o}", "global",
                                                       pack_section(&recipe->global), "flags",
                                                       pack_section(&recipe->flags), "jobs", jobs));
    bool ok = mpi_check_whole(error);
    if (ok && !mpi_is_root()) {
        ok = unpack_section(recipe, &recipe->global, json_at(packed, "global"), error) &&
             unpack_section(recipe, &recipe->flags, json_at(packed, "flags"), error);
        for (size_t i = 0; ok && i < json_array_size(json_at(packed, "jobs")); i++) {
            const json_t *job = json_array_get(json_at(packed, "jobs"), i);
            const char *name = wire_unpack_text(&recipe->arena, json_text_at(job, "name"));
            ok = unpack_section(recipe, recipe_add_job(recipe, name), job, error);
        }
    }
    json_decref(packed);
    return ok;
}
