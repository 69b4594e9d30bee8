/* fio's options, as its JSON records them, in gpuio's names. */
#include "base/alloc.h"
#include "dialect/fio_number.h"
#include "import/formats.h"

#include <stdlib.h>
#include <string.h>

enum value_kind { VALUE_TEXT, VALUE_AMOUNT, VALUE_TOGGLE };

static const struct translation {
    const char *fio, *alias, *key;
    enum value_kind kind;
    const char *initial; /* fio's default, where gpuio's may be another */
} translations[] = {
    {"ioengine", NULL, "engine", VALUE_TEXT, "psync"},
    {"rw", "readwrite", "rw", VALUE_TEXT, "read"},
    {"bs", "blocksize", "bs", VALUE_AMOUNT, "4096"},
    {"numjobs", NULL, "threads", VALUE_AMOUNT, "1"},
    {"iodepth", NULL, "depth", VALUE_AMOUNT, "1"},
    {"direct", NULL, "direct", VALUE_TOGGLE, "0"},
    {"size", NULL, "size", VALUE_AMOUNT, NULL},
    {"offset", "fileoffset", "offset", VALUE_AMOUNT, NULL},
    {"blockalign", "ba", "align", VALUE_AMOUNT, NULL},
    {"rwmixread", NULL, "read_percent", VALUE_AMOUNT, NULL},
    {"filename", NULL, "file", VALUE_TEXT, NULL},
    {"directory", NULL, "dir", VALUE_TEXT, NULL},
    {"gpu_dev_ids", NULL, "gpu", VALUE_TEXT, NULL},
};

/* These do one request at a time, whatever `iodepth` says. */
static const char *const synchronous_engines[] = {"sync", "psync",   "vsync",    "pvsync",
                                                  "mmap", "pvsync2", "libcufile"};

/* Takes an option out of those that are still untranslated. */
static json_t *take(json_t *given, const char *name)
{
    json_t *value = name ? json_incref(json_object_get(given, name)) : NULL;
    if (value)
        json_object_del(given, name);
    return value;
}

/* What is no single amount, such as 50% or 4k,64k, stays text. */
static json_t *amount(const char *text, enum fio_unit unit)
{
    uint64_t value = 0;
    struct error unused;
    return fio_parse_number(text, unit, &value, &unused) ? json_count(value) : json_string(text);
}

static void translate(json_t *options, json_t *given, const struct translation *row)
{
    json_t *value = take(given, row->fio), *alias = take(given, row->alias);
    const char *text = json_is_string(value)   ? json_string_value(value)
                       : json_is_string(alias) ? json_string_value(alias)
                                               : row->initial;
    const enum fio_unit unit =
        strcmp(json_text_at(given, "kb_base"), "1000") == 0 ? FIO_DECIMAL : FIO_BINARY;
    if (text)
        json_object_set_new(options, row->key,
                            row->kind == VALUE_AMOUNT                      ? amount(text, unit)
                            : row->kind == VALUE_TEXT || strchr(text, ' ') ? json_string(text)
                            : strcmp(text, "0") == 0                       ? json_string("off")
                                                                           : json_string("on"));
    json_decref(value);
    json_decref(alias);
}

static bool is(const json_t *options, const char *key, const char *value)
{
    return strcmp(json_text_at(options, key), value) == 0;
}

/* What one option of fio means only beside another. */
static void reconcile(json_t *options, const json_t *given)
{
    for (size_t i = 0; i < COUNT_OF(synchronous_engines); i++)
        if (is(options, "engine", synchronous_engines[i]))
            json_object_set_new(options, "depth", json_integer(1));
    if (is(options, "engine", "libcufile"))
        json_object_set_new(options, "engine",
                            json_string(is(given, "cuda_io", "posix") ? "bounce" : "gds"));
    if (is(options, "rw", "readwrite"))
        json_object_set_new(options, "rw", json_string("rw"));
    if (is(given, "buffered", "0"))
        json_object_set_new(options, "direct", json_string("on"));
    if (*json_text_at(given, "rwmixwrite"))
        json_object_set_new(
            options, "read_percent",
            json_integer(100 - strtol(json_text_at(given, "rwmixwrite"), NULL, 10) % 101));
    if (!is(options, "rw", "rw") && !is(options, "rw", "randrw"))
        json_object_del(options, "read_percent");
    else if (!json_at(options, "read_percent"))
        json_object_set_new(options, "read_percent", json_integer(50));
    const char *sizes = json_text_at(given, json_at(given, "bssplit") ? "bssplit" : "bsrange");
    if (*sizes)
        json_object_set_new(options, "bs", json_string(sizes));
}

json_t *fio_record_job(const json_t *record, const json_t *global)
{
    json_t *options = json_object(), *given = json_object();
    json_object_update(given, (json_t *)global);
    json_object_update(given, json_at(record, "job options"));
    /* Old versions record no options, and then fio's defaults would be a guess. */
    if (global || json_at(record, "job options")) {
        for (size_t i = 0; i < COUNT_OF(translations); i++)
            translate(options, given, &translations[i]);
        reconcile(options, given);
    }
    json_object_del(given, "name");
    return json_pack("{s:s, s:o, s:o}", "name", json_text_at(record, "jobname"), "options", options,
                     "fio_options", given);
}

json_t *fio_record_run(const json_t *job, json_t *origin)
{
    const json_t *options = json_at(job, "options");
    if (!json_at(options, "engine"))
        return imported_run(origin, "unknown", "this version of fio does not record its engine");
    if (is(options, "engine", "gds"))
        return imported_run(origin, "unknown", "fio does not say whether cuFile went peer to peer");
    if (is(options, "engine", "bounce"))
        return imported_run(origin, "bounce", "cuda_io=posix copies through host memory");
    if (is(options, "engine", "null"))
        return imported_run(origin, "none", "fio's null engine moves no data");
    if (is(job, "fio_options/iomem", "cudamalloc") || is(job, "fio_options/mem", "cudamalloc"))
        return imported_run(origin, "unknown", "fio was given buffers in GPU memory");
    return imported_run(origin, "host", "this engine of fio uses no GPU");
}
