#include "base/json.h"

#include "base/alloc.h"
#include "base/output.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

json_t *json_text(const char *text)
{
    json_t *value = text ? json_string(text) : json_null();
    if (value)
        return value;
    char *ascii = xstrdup(text);
    for (char *letter = ascii; *letter; letter++)
        if (*letter & 0x80)
            *letter = '?';
    value = json_string(ascii);
    free(ascii);
    return value;
}

json_t *json_measure(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_count(uint64_t value)
{
    return json_integer((json_int_t)value);
}

json_t *json_count_if(bool known, uint64_t count)
{
    return known ? json_count(count) : json_null();
}

json_t *json_at(const json_t *root, const char *path)
{
    const size_t length = strcspn(path, "/");
    json_t *value = json_object_getn(root, path, length);
    return value && path[length] ? json_at(value, path + length + 1) : value;
}

double json_number_at(const json_t *root, const char *path)
{
    const json_t *value = json_at(root, path);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

const char *json_text_at(const json_t *root, const char *path)
{
    const char *text = json_string_value(json_at(root, path));
    return text ? text : "";
}

uint32_t json_intern(json_t *numbers, const void *key, size_t length)
{
    json_t *number = json_object_getn(numbers, key, length);
    if (!number) {
        number = json_count(json_object_size(numbers));
        json_object_setn_new_nocheck(numbers, key, length, number);
    }
    return (uint32_t)json_integer_value(number);
}

bool json_save(const json_t *document, const char *path, struct error *error)
{
    return json_save_as(document, path, CONTENT_TEXT, error);
}

bool json_save_as(const json_t *document, const char *path, enum content kind, struct error *error)
{
    struct output output;
    if (!output_open_as(&output, path, kind, error))
        return false;
    json_dumpf(document, output.stream, JSON_STYLE | JSON_INDENT(1));
    fputc('\n', output.stream);
    return output_commit(&output, error);
}
