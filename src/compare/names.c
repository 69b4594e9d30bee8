#include "compare/names.h"

#include <string.h>

static const json_t *job_of(const struct workload *workload)
{
    return first_job(workload->members[0].point);
}

static void add_differing_keys(json_t *keys, json_t *options, const json_t *others)
{
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach(options, key, value)
        if (!json_equal(value, json_object_get(others, key)))
            json_object_set(keys, key, json_true());
}

/* By name: an object whose keys are the options in which its workloads differ. */
static json_t *find_differing_keys(const struct grouping *grouping)
{
    json_t *firsts = json_object(), *differing = json_object();
    for (size_t i = 0; i < grouping->count; i++) {
        const char *name = grouping->workloads[i].name;
        json_t *options = json_at(job_of(&grouping->workloads[i]), "options");
        json_t *first = json_object_get(firsts, name);
        if (first) {
            add_differing_keys(json_object_get(differing, name), options, first);
            add_differing_keys(json_object_get(differing, name), first, options);
        } else {
            json_object_set(firsts, name, options ? options : json_null());
            json_object_set_new(differing, name, json_object());
        }
    }
    json_decref(firsts);
    return differing;
}

/* As " key=value ...". */
static const char *distinction(struct speller *speller, const json_t *job, const json_t *differing)
{
    const char *text = "", *key = NULL;
    const json_t *value = NULL;
    json_object_foreach(json_at(job, "options"), key, value) {
        if (!json_object_get(differing, key))
            continue;
        const struct option_row *row = speller_row(speller, key);
        if ((!row || row->shapes_load || row->sweeps || row->type == OPTION_PATHS) &&
            strcmp(setting_given(speller, job, key), "auto") != 0 &&
            *spell_value(speller, key, value))
            text = arena_printf(&speller->arena, "%s %s=%s", text, key,
                                spell_value(speller, key, value));
    }
    return text;
}

void names_make_unique(struct grouping *grouping)
{
    struct speller *speller = &grouping->speller;
    json_t *differing = find_differing_keys(grouping), *used = json_object();
    for (size_t i = 0; i < grouping->count; i++) {
        struct workload *workload = &grouping->workloads[i];
        const char *name = arena_printf(
            &speller->arena, "%s%s", *workload->name ? workload->name : "point",
            distinction(speller, job_of(workload), json_object_get(differing, workload->name)));
        const json_int_t uses = json_integer_value(json_object_get(used, name)) + 1;
        json_object_set_new(used, name, json_integer(uses));
        workload->name = uses > 1 ? arena_printf(&speller->arena, "%s #%lld", name, uses) : name;
    }
    json_decref(differing);
    json_decref(used);
}
