#include "import/fio_globals.h"

#include "base/terminal.h"

#include <stdlib.h>
#include <string.h>

/* The next key or value of an object that has been parsed before; NULL at its end. */
static json_t *next_item(const char **at)
{
    json_error_t problem;
    *at += strspn(*at, " \t\r\n:,");
    json_t *item = json_loads(*at, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &problem);
    *at += item ? problem.position : 0;
    return item;
}

/* By key: an object whose keys are its values. `at` follows the opening brace. */
static json_t *list_values(const char *at)
{
    json_t *lists = json_object();
    for (json_t *key; (key = next_item(&at)); json_decref(key)) {
        json_t *value = next_item(&at);
        const char *name = json_string_value(key);
        if (name && json_is_string(value)) {
            if (!json_object_get(lists, name))
                json_object_set_new(lists, name, json_object());
            json_object_set(json_object_get(lists, name), json_string_value(value), json_true());
        }
        json_decref(value);
    }
    return lists;
}

static json_t *join_values(json_t *values)
{
    json_t *joined = NULL, *unused = NULL;
    const char *value = NULL;
    json_object_foreach(values, value, unused) {
        json_t *longer = joined ? json_sprintf("%s or %s", json_string_value(joined), value)
                                : json_string(value);
        json_decref(joined);
        joined = longer;
    }
    return joined;
}

void fio_globals_keep_all(json_t *document, const char *text, size_t length, const char *path)
{
    static const char marker[] = "\"global options\"";
    json_t *globals = json_at(document, "global options"), *values = NULL;
    const char *at = memmem(text, length, marker, strlen(marker)), *key = NULL;
    if (!json_is_object(globals) || !at || !(at = strchr(at, '{')))
        return;
    json_t *lists = list_values(at + 1);
    json_object_foreach(lists, key, values) {
        if (json_object_size(values) < 2)
            continue;
        json_object_set_new(globals, key, join_values(values));
        if (path)
            terminal_say(STYLE_WARNING, "warning",
                         "%s: a global option is set twice (%s = %s), and fio does not record "
                         "which jobs had which value",
                         path, key, json_string_value(json_object_get(globals, key)));
    }
    json_decref(lists);
}

static bool agree(const json_t *a, const json_t *b, const char *key)
{
    return !json_at(a, key) || json_equal(json_at(a, key), json_at(b, key));
}

json_t *fio_globals_of(const json_t *document, const json_t *record)
{
    json_t *globals = json_at(document, "global options"), *own = NULL, *client = NULL;
    size_t i = 0;
    if (globals)
        own = json_is_object(globals) ? json_copy(globals) : json_object();
    json_array_foreach(globals, i, client)
        if (agree(client, record, "hostname") && agree(client, record, "port"))
            json_object_update(own, client);
    json_object_del(own, "hostname");
    json_object_del(own, "port");
    return own;
}
