#include "import/prune.h"

#include "base/alloc.h"

#include <string.h>

/* How deep each object lies. A job is as deep as a run. */
enum { POINT = 3, RUN = 5, PART_OF_RUN = 6, WARNING = 7 };

static const struct detail {
    int depth;
    const char *quoted_key;
} details[] = {
    {RUN, "\"series\""},
    {RUN, "\"jobs\""},
    {RUN, "\"gpus\""},
    {RUN, "\"cpu\""},
    {RUN, "\"depth\""},
    {RUN, "\"notes\""},
    {PART_OF_RUN, "\"histogram\""},
    {PART_OF_RUN, "\"reason\""},
    {PART_OF_RUN, "\"source_reason\""},
    {PART_OF_RUN, "\"shares\""},
    {WARNING, "\"message\""},
};

struct span {
    const char *start;
    size_t length;
};

static const char *skip_space(const char *at)
{
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')
        at++;
    return at;
}

/* From an opening quote to just past the closing one. */
static const char *skip_string(const char *at)
{
    for (at++; *(at += strcspn(at, "\"\\")) == '\\';)
        at += at[1] ? 2 : 1;
    return at + (*at == '"');
}

/* Past a string, an array or an object; any other value is short, and stays. */
static const char *skip_compound(const char *at)
{
    if (*at == '"')
        return skip_string(at);
    if (*at != '[' && *at != '{')
        return at;
    int depth = 0;
    do {
        depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
        at = *at == '"' ? skip_string(at) : at + 1;
    } while (depth > 0 && *(at += strcspn(at, "\"[]{}")));
    return at;
}

static bool is_detail(const char *key, size_t length, int depth)
{
    for (size_t i = 0; i < COUNT_OF(details); i++)
        if (details[i].depth == depth && strncmp(key, details[i].quoted_key, length) == 0)
            return true;
    return false;
}

/* cuFile's settings are long, and mostly those of the point's run before. */
static bool repeats(struct span *previous, struct span value)
{
    const bool same = previous->start && previous->length == value.length &&
                      memcmp(previous->start, value.start, value.length) == 0;
    *previous = value;
    return same;
}

char *prune_details(const char *text)
{
    char *pruned = xcalloc(strlen(text) + 2, 1), *out = pruned;
    struct span settings = {0};
    int depth = 0;
    for (const char *at = skip_space(text); *at;) {
        if (*at != '"') {
            depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
            settings.start = depth < POINT ? NULL : settings.start;
            *out++ = *at++;
            if (strchr("{}[]:,", out[-1])) /* so that two numbers never grow together */
                at = skip_space(at);
            continue;
        }
        const char *key = at;
        const size_t length = (size_t)(skip_string(key) - key);
        const bool is_settings = depth == RUN && strncmp(key, "\"cufile\"", length) == 0;
        out = mempcpy(out, key, length);
        at = skip_space(key + length);
        if (*at != ':' || !(is_settings || is_detail(key, length, depth)))
            continue;
        const char *start = skip_space(at + 1);
        const struct span value = {start, (size_t)(skip_compound(start) - start)};
        if (value.length && (!is_settings || repeats(&settings, value))) {
            out = mempcpy(out, ":0", 2);
            at = value.start + value.length;
        }
    }
    return pruned;
}
