#include "compare/anchors.h"

#include "compare/shape.h"

#include <string.h>

/* The fewest that a rank test can judge. */
enum { FULL_RUNS = 4 };

static const char *const keys[] = {"name", "file", "dir", "cufile", "fill"};

static const char *candidate(struct speller *speller, const json_t *point, const char *shape,
                             const char *key)
{
    return arena_printf(&speller->arena, "%s\n%s=%s", shape, key,
                        strcmp(key, "name") == 0 ? json_text_at(point, "name")
                                                 : setting_used(speller, first_job(point), key));
}

static void count_runs(struct speller *speller, json_t *counts, const json_t *point,
                       const json_t *ignored)
{
    const char *shape = shape_of_point(speller, point, ignored);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (json_object_get(ignored, keys[i]))
            continue;
        const char *text = candidate(speller, point, shape, keys[i]);
        const uint64_t before = (uint64_t)json_integer_value(json_object_get(counts, text));
        json_object_set_new(counts, text,
                            json_count(before + json_array_size(json_at(point, "runs"))));
    }
}

/* The candidates of which the side has enough runs. */
static json_t *find_on_side(struct speller *speller, const struct sides *sides,
                            const struct side *side, const json_t *ignored)
{
    json_t *counts = json_object(), *full = json_object(), *value = NULL;
    for (size_t i = side->first; i < side->first + side->count; i++) {
        size_t j = 0;
        json_array_foreach(json_at(json_array_get(sides->results, i), "points"), j, value)
            count_runs(speller, counts, value, ignored);
    }
    const char *text = NULL;
    json_object_foreach(counts, text, value)
        if (json_integer_value(value) >= FULL_RUNS)
            json_object_set(full, text, value);
    json_decref(counts);
    return full;
}

json_t *anchors_find(struct speller *speller, const struct sides *sides, const json_t *ignored)
{
    if (sides->count < 2)
        return json_object();
    json_t *anchors = find_on_side(speller, sides, sides->items, ignored);
    for (size_t i = 1; i < sides->count; i++) {
        json_t *own = find_on_side(speller, sides, &sides->items[i], ignored), *value = NULL;
        const char *text = NULL;
        void *next = NULL;
        json_object_foreach_safe(anchors, next, text, value)
            if (!json_object_get(own, text))
                json_object_del(anchors, text);
        json_decref(own);
    }
    return anchors;
}

/* A folder of one fill and then the other is one history, unless every side has measured both. */
static bool has_both_fills(struct speller *speller, const json_t *anchors, const char *shape)
{
    return json_object_get(anchors, arena_printf(&speller->arena, "%s\nfill=once", shape)) &&
           json_object_get(anchors, arena_printf(&speller->arena, "%s\nfill=unique", shape));
}

const char *anchored_shape(struct speller *speller, const json_t *anchors, const json_t *point,
                           const json_t *ignored)
{
    const char *shape = shape_of_point(speller, point, ignored), *narrowed = shape;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *text = candidate(speller, point, shape, keys[i]);
        if (json_object_get(anchors, text) &&
            (strcmp(keys[i], "fill") != 0 || has_both_fills(speller, anchors, shape)))
            narrowed = arena_printf(&speller->arena, "%s%s", narrowed, text + strlen(shape));
    }
    return narrowed;
}
