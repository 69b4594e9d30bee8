#include "gpu/cufile_settings.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NONE CUFILE_NO_PARAMETER

const struct cufile_key cufile_keys[] = {
    {"execution.max_io_queue_depth", CUFILE_NUMBER, 1},
    {"execution.max_io_threads", CUFILE_NUMBER, 2},
    {"execution.min_io_threshold_size_kb", CUFILE_NUMBER, 3},
    {"execution.max_request_parallelism", CUFILE_NUMBER, 4},
    {"execution.parallel_io", CUFILE_BOOLEAN, 4},
    {"properties.max_direct_io_size_kb", CUFILE_NUMBER, 5},
    {"properties.max_device_cache_size_kb", CUFILE_NUMBER, 6},
    {"properties.per_buffer_cache_size_kb", CUFILE_NUMBER, 7},
    {"properties.max_device_pinned_mem_size_kb", CUFILE_NUMBER, 8},
    {"properties.io_batchsize", CUFILE_NUMBER, 9},
    {"properties.poll_mode_max_size_kb", CUFILE_NUMBER, 10},
    {"properties.max_batch_io_timeout_msecs", CUFILE_NUMBER, 11},
    {"properties.use_poll_mode", CUFILE_BOOLEAN, 0},
    {"properties.allow_compat_mode", CUFILE_BOOLEAN, 1},
    {"properties.force_compat_mode", CUFILE_BOOLEAN, 2},
    {"properties.use_pci_p2pdma", CUFILE_BOOLEAN, 7},
    {"properties.prefer_iouring", CUFILE_BOOLEAN, 8},
    {"properties.force_odirect_mode", CUFILE_BOOLEAN, 9},
    {"properties.posix_pool_slab_size_kb", CUFILE_NUMBERS, NONE},
    {"properties.posix_pool_slab_count", CUFILE_NUMBERS, NONE},
    {"properties.posix_io_mode", CUFILE_BOOLEAN, NONE},
    {"properties.gds_fallback_io", CUFILE_BOOLEAN, NONE},
    {"properties.gds_rdma_write_support", CUFILE_BOOLEAN, NONE},
    {"properties.rdma_dynamic_routing", CUFILE_BOOLEAN, NONE},
    {"properties.rdma_load_balancing_policy", CUFILE_WORD, NONE},
    {"block.nvme.use_pci_p2pdma", CUFILE_BOOLEAN, NONE},
    {"block.nvmeof.use_pci_p2pdma", CUFILE_BOOLEAN, NONE},
    {"block.raid.use_pci_p2pdma", CUFILE_BOOLEAN, NONE},
    {"fs.generic.posix_unaligned_writes", CUFILE_BOOLEAN, NONE},
    {"fs.lustre.posix_gds_min_kb", CUFILE_NUMBER, NONE},
    {"fs.beegfs.posix_gds_min_kb", CUFILE_NUMBER, NONE},
    {"fs.weka.rdma_write_support", CUFILE_BOOLEAN, NONE},
    {"fs.gpfs.gds_write_support", CUFILE_BOOLEAN, NONE},
    {"sparse.p2p_compat_enable", CUFILE_BOOLEAN, NONE},
    {"miscellaneous.skip_topology_detection", CUFILE_BOOLEAN, 10},
    {"logging.level", CUFILE_WORD, NONE},
};
const size_t cufile_key_count = COUNT_OF(cufile_keys);

static const struct cufile_key *find_key(const char *name, struct error *error)
{
    struct suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < cufile_key_count; i++) {
        const char *last_part = strrchr(cufile_keys[i].name, '.') + 1;
        if (names_equal(cufile_keys[i].name, name) || names_equal(last_part, name))
            return &cufile_keys[i];
        suggestion_offer(&suggestion, strchr(name, '.') ? cufile_keys[i].name : last_part);
    }
    error_set(error, STATUS_USAGE, "'%s' is not a cuFile setting that gpuio knows; ", name);
    if (suggestion.best)
        error_append(error, "did you mean %s?", suggestion.best);
    else
        error_append(error,
                     "put it in a copy of cufile.json, and name that in CUFILE_ENV_PATH_JSON");
    return NULL;
}

static json_t *parse_numbers(const char *text, struct error *error)
{
    json_t *numbers = json_array();
    char *copy = xstrdup(text), *rest = copy;
    for (const char *item; numbers && (item = strsep(&rest, "+"));) {
        uint64_t number = 0;
        if (item[strspn(item, "0123456789")] == '\0' && parse_count(item, &number, error)) {
            json_array_append_new(numbers, json_count(number));
        } else {
            error_set(error, STATUS_USAGE, "'%s' is not a plain number; cuFile's sizes are in KiB",
                      item);
            json_decref(numbers);
            numbers = NULL;
        }
    }
    free(copy);
    return numbers;
}

static json_t *parse_value(const struct cufile_key *key, const char *text, struct error *error)
{
    bool truth = false;
    if (key->type == CUFILE_WORD)
        return json_text(text);
    if (key->type == CUFILE_BOOLEAN)
        return parse_boolean(text, &truth, error) ? json_boolean(truth) : NULL;
    json_t *numbers = parse_numbers(text, error);
    if (key->type == CUFILE_NUMBERS || !numbers)
        return numbers;
    json_t *only = json_array_size(numbers) == 1 ? json_incref(json_array_get(numbers, 0)) : NULL;
    json_decref(numbers);
    if (!only)
        error_set(error, STATUS_USAGE, "%s takes one number, not '%s'", key->name, text);
    return only;
}

static json_t *parse_setting(const char *setting, const struct cufile_key **key,
                             struct error *error)
{
    char name[128];
    const size_t length = strcspn(setting, "=");
    snprintf(name, sizeof name, "%.*s", (int)length, setting);
    *key = find_key(name, error);
    return *key ? parse_value(*key, setting + length + 1, error) : NULL;
}

bool cufile_check_setting(struct arena *arena, const char **text, struct error *error)
{
    const struct cufile_key *key = NULL;
    json_t *value = parse_setting(*text, &key, error);
    if (!value)
        return false;
    const char *spelled = json_is_true(value)    ? "true"
                          : json_is_false(value) ? "false"
                                                 : strchr(*text, '=') + 1;
    *text = arena_printf(arena, "%s=%s", key->name, spelled);
    json_decref(value);
    return true;
}

/* cufile.json has comments, which JSON does not. */
static void blank_comments(char *text)
{
    for (bool quoted = false; *text; text++) {
        const char *close = !quoted && starts_with(text, "/*") ? strstr(text, "*/") : NULL;
        if (quoted && *text == '\\' && text[1])
            text++;
        else if (*text == '"')
            quoted = !quoted;
        else if (!quoted && starts_with(text, "//"))
            memset(text, ' ', strcspn(text, "\n"));
        else if (close)
            memset(text, ' ', (size_t)(close + 2 - text));
    }
}

static json_t *load_file(const char *path, const char *remedy, struct error *error)
{
    if (access(path, F_OK) != 0)
        return json_object();
    char *text = file_read(path, MIB, NULL, error);
    if (!text)
        return NULL;
    blank_comments(text);
    json_error_t problem;
    json_t *config = json_loads(text, 0, &problem);
    free(text);
    if (json_is_object(config))
        return config;
    error_set(error, STATUS_USAGE, "%s:%d: %s", path, problem.line,
              config ? "not a JSON object" : problem.text);
    error_add_remedy(error, remedy);
    json_decref(config);
    return NULL;
}

json_t *cufile_config_load(const char *root, struct error *error)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s" CUFILE_SYSTEM_CONFIG, root);
    json_t *config = load_file(
        path, "correct it, since cuFile reads it whatever CUFILE_ENV_PATH_JSON says", error);
    const char *named = getenv("CUFILE_ENV_PATH_JSON");
    if (!config || !named || !*named)
        return config;
    json_t *overlay =
        load_file(named, "correct it, or name another in CUFILE_ENV_PATH_JSON", error);
    const bool merged = overlay && json_object_update_recursive(config, overlay) == 0;
    json_decref(overlay);
    if (merged)
        return config;
    json_decref(config);
    return NULL;
}

bool cufile_variable_is_true(const char *name)
{
    const char *value = getenv(name);
    return value && (strcasecmp(value, "true") == 0 || strcmp(value, "1") == 0);
}

bool cufile_config_enables_p2pdma(const json_t *config)
{
    return json_is_true(cufile_config_get(config, "properties.use_pci_p2pdma")) ||
           cufile_variable_is_true("CUFILE_USE_PCIP2PDMA");
}

void cufile_config_apply(json_t *config, const char *setting)
{
    struct error unused;
    const struct cufile_key *key = NULL;
    json_t *value = parse_setting(setting, &key, &unused);
    if (value)
        cufile_config_set(config, key->name, value);
}

void cufile_config_set(json_t *config, const char *name, json_t *value)
{
    const size_t length = strcspn(name, ".");
    if (!name[length]) {
        json_object_set_new(config, name, value);
        return;
    }
    if (!json_is_object(json_object_getn(config, name, length)))
        json_object_setn_new(config, name, length, json_object());
    cufile_config_set(json_object_getn(config, name, length), name + length + 1, value);
}

json_t *cufile_config_get(const json_t *config, const char *name)
{
    const size_t length = strcspn(name, ".");
    json_t *value = json_object_getn(config, name, length);
    return value && name[length] ? cufile_config_get(value, name + length + 1) : value;
}
