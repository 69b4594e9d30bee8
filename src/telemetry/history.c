#include "telemetry/history.h"

#include <math.h>

static bool has_item(const json_t *array, const json_t *wanted)
{
    size_t i = 0;
    const json_t *item = NULL;
    json_array_foreach(array, i, item)
        if (json_equal(item, wanted))
            return true;
    return false;
}

/* Two parts of the same shape as one: the mean of numbers, and the union of lists of words. */
static json_t *blend(json_t *earlier, json_t *later, double later_share)
{
    if (json_is_null(earlier) || json_is_null(later))
        return json_incref(json_is_null(later) ? earlier : later);
    const double mean = json_number_value(earlier) +
                        (json_number_value(later) - json_number_value(earlier)) * later_share;
    if (json_is_number(later))
        return json_is_integer(later) ? json_integer(llround(mean))
                                      : json_real(round(mean * 10000) / 10000);
    json_t *blended = json_copy(later), *part = NULL;
    const char *key = NULL;
    json_object_foreach(earlier, key, part)
        json_object_set_new(blended, key, blend(part, json_object_get(later, key), later_share));
    size_t i = 0;
    json_array_foreach(earlier, i, part) {
        if (json_is_object(part))
            json_array_set_new(blended, i, blend(part, json_array_get(later, i), later_share));
        else if (!has_item(later, part))
            json_array_append(blended, part);
    }
    return blended;
}

/* The carrier after this one takes over its sample. */
static void join_next(json_t *carriers, size_t index)
{
    json_t *earlier = json_array_get(carriers, index), *later = json_array_get(carriers, index + 1);
    const double later_seconds = json_number_at(later, "telemetry/seconds"),
                 seconds = json_number_at(earlier, "telemetry/seconds") + later_seconds;
    json_t *sample =
        blend(json_at(earlier, "telemetry"), json_at(later, "telemetry"), later_seconds / seconds);
    json_object_set_new(sample, "seconds", json_real(seconds));
    json_object_set_new(later, "telemetry", sample);
    json_object_del(earlier, "telemetry");
    json_array_remove(carriers, index);
}

void history_add(struct history *history, json_t *entry, const json_t *sample)
{
    if (!history->carriers)
        history->carriers = json_array();
    json_t *carriers = history->carriers;
    if (history->in_last == 0 && json_array_size(carriers) == history->limit) {
        for (size_t i = 0; i < history->limit / 2; i++)
            join_next(carriers, i);
        history->halvings++;
    }
    json_object_set(entry, "telemetry", (json_t *)sample);
    json_array_append(carriers, entry);
    if (history->in_last)
        join_next(carriers, json_array_size(carriers) - 2);
    history->in_last = (history->in_last + 1) % ((size_t)1 << history->halvings);
}

void history_free(struct history *history)
{
    json_decref(history->carriers);
}
