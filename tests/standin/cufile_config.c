/* cufile.json, and the calls that report it. */
#include "cufile_inside.h"

#include <jansson.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>

static const struct key {
    int parameter;
    const char *section, *name;
    size_t initial;
} size_keys[] = {
    {CUFILE_PARAM_PROFILE_STATS, "profile", "cufile_stats", 0},
    {CUFILE_PARAM_EXECUTION_MAX_IO_QUEUE_DEPTH, "execution", "max_io_queue_depth", 128},
    {CUFILE_PARAM_EXECUTION_MAX_IO_THREADS, "execution", "max_io_threads", 4},
    {CUFILE_PARAM_EXECUTION_MIN_IO_THRESHOLD_SIZE_KB, "execution", "min_io_threshold_size_kb",
     8192},
    {CUFILE_PARAM_EXECUTION_MAX_REQUEST_PARALLELISM, "execution", "max_request_parallelism", 4},
    {CUFILE_PARAM_PROPERTIES_MAX_DIRECT_IO_SIZE_KB, "properties", "max_direct_io_size_kb", 1024},
    {CUFILE_PARAM_PROPERTIES_MAX_DEVICE_CACHE_SIZE_KB, "properties", "max_device_cache_size_kb",
     131072},
    {CUFILE_PARAM_PROPERTIES_PER_BUFFER_CACHE_SIZE_KB, "properties", "per_buffer_cache_size_kb",
     1024},
    {CUFILE_PARAM_PROPERTIES_MAX_DEVICE_PINNED_MEM_SIZE_KB, "properties",
     "max_device_pinned_mem_size_kb", 33554432},
    {CUFILE_PARAM_PROPERTIES_IO_BATCHSIZE, "properties", "io_batchsize", 128},
    {CUFILE_PARAM_POLLTHRESHOLD_SIZE_KB, "properties", "poll_mode_max_size_kb", 4},
    {CUFILE_PARAM_PROPERTIES_BATCH_IO_TIMEOUT_MS, "properties", "max_batch_io_timeout_msecs", 5},
};

static const struct key flag_keys[] = {
    {CUFILE_PARAM_PROPERTIES_USE_POLL_MODE, "properties", "use_poll_mode", false},
    {CUFILE_PARAM_PROPERTIES_ALLOW_COMPAT_MODE, "properties", "allow_compat_mode", true},
    {CUFILE_PARAM_FORCE_COMPAT_MODE, "properties", "force_compat_mode", false},
    {CUFILE_PARAM_EXECUTION_PARALLEL_IO, "execution", "parallel_io", true},
    {CUFILE_PARAM_USE_PCIP2PDMA, "properties", "use_pci_p2pdma", false},
    {CUFILE_PARAM_PREFER_IO_URING, "properties", "prefer_iouring", false},
    {CUFILE_PARAM_FORCE_ODIRECT_MODE, "properties", "force_odirect_mode", false},
    {CUFILE_PARAM_SKIP_TOPOLOGY_DETECTION, "miscellaneous", "skip_topology_detection", false},
};

static struct config loaded = {.pool = {{4, 128}, {1024, 64}, {16384, 32}}, .pool_class_count = 3};

static size_t read_key(const json_t *root, const struct key *key, bool is_flag)
{
    const json_t *value = json_object_get(json_object_get(root, key->section), key->name);
    if (!value)
        return key->initial;
    if (is_flag ? !json_is_boolean(value) : !json_is_integer(value))
        breach("cufile.json: %s.%s has the wrong type", key->section, key->name);
    return is_flag ? json_is_true(value) : (size_t)json_integer_value(value);
}

static void read_pool(const json_t *properties)
{
    const json_t *sizes = json_object_get(properties, "posix_pool_slab_size_kb");
    const json_t *counts = json_object_get(properties, "posix_pool_slab_count");
    if ((!sizes && !counts) || setting("FIXED_POOL", 0))
        return;
    const size_t length = json_array_size(sizes);
    if (length == 0 || length > POOL_CLASS_LIMIT || length != json_array_size(counts)) {
        breach("cufile.json: the POSIX pool needs as many counts as sizes");
        return;
    }
    loaded.pool_class_count = length;
    for (size_t i = 0; i < length; i++) {
        struct pool_class *class = &loaded.pool[i];
        class->size_kib = (size_t)json_integer_value(json_array_get(sizes, i));
        class->count = (size_t)json_integer_value(json_array_get(counts, i));
        if (class->size_kib % 4 || class->size_kib <= (i ? class[-1].size_kib : 0))
            breach("cufile.json: the POSIX pool's sizes must be rising multiples of 4 KiB");
    }
}

/* The real library allows comments. */
static json_t *load_without_comments(FILE *file)
{
    static char text[1 << 16];
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    bool quoted = false;
    for (char *at = text; *at; at++) {
        quoted ^= *at == '"';
        if (!quoted && at[0] == '/' && at[1] == '/')
            memset(at, ' ', strcspn(at, "\n"));
    }
    json_error_t error;
    json_t *root = json_loads(text, 0, &error);
    if (!root)
        breach("cufile.json, line %d: %s", error.line, error.text);
    return root;
}

/* Each file's keys replace those of the one before. */
static bool merge_file(json_t *root, const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    json_t *keys = load_without_comments(file);
    json_object_update_recursive(root, keys);
    json_decref(keys);
    fclose(file);
    return true;
}

static void load(void)
{
    const char *machine = getenv("GPUIO_SYSROOT"), *path = getenv("CUFILE_ENV_PATH_JSON");
    json_t *root = json_object();
    char system_path[PATH_MAX];
    if (machine && snprintf(system_path, sizeof system_path, "%s/etc/cufile.json", machine) > 0)
        merge_file(root, system_path);
    if (path && !merge_file(root, path))
        breach("CUFILE_ENV_PATH_JSON names %s, which cannot be read", path);
    for (size_t i = 0; i < sizeof size_keys / sizeof *size_keys; i++)
        loaded.sizes[size_keys[i].parameter] = read_key(root, &size_keys[i], false);
    for (size_t i = 0; i < sizeof flag_keys / sizeof *flag_keys; i++)
        loaded.flags[flag_keys[i].parameter] = read_key(root, &flag_keys[i], true);
    read_pool(json_object_get(root, "properties"));
    const char *level = getenv("CUFILE_LOGGING_LEVEL");
    level = level ? level
                  : json_string_value(json_object_get(json_object_get(root, "logging"), "level"));
    loaded.logs_info = level && strstr("INFO DEBUG TRACE", level);
    /* A cache that cannot give each entry of a batch a buffer overrules their size. */
    size_t *buffer_kib = &loaded.sizes[CUFILE_PARAM_PROPERTIES_PER_BUFFER_CACHE_SIZE_KB];
    if (loaded.sizes[CUFILE_PARAM_PROPERTIES_MAX_DEVICE_CACHE_SIZE_KB] <
        *buffer_kib * loaded.sizes[CUFILE_PARAM_PROPERTIES_IO_BATCHSIZE])
        *buffer_kib = 1024;
    json_decref(root);
    const char *force = getenv("CUFILE_FORCE_COMPAT_MODE");
    if (force)
        loaded.flags[CUFILE_PARAM_FORCE_COMPAT_MODE] = strcasecmp(force, "true") == 0;
}

const struct config *config(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return &loaded;
}

CUfileError_t cuFileDriverGetProperties(CUfileDrvProps_t *props)
{
    const size_t *sizes = config()->sizes;
    const bool *flags = config()->flags;
    const bool direct = !route_is_always_compat();
    *props = (CUfileDrvProps_t){
        .nvfs.major_version = direct ? 2 : 0,
        .nvfs.minor_version = direct ? 26 : 0,
        .nvfs.poll_thresh_size = sizes[CUFILE_PARAM_POLLTHRESHOLD_SIZE_KB],
        .nvfs.max_direct_io_size = sizes[CUFILE_PARAM_PROPERTIES_MAX_DIRECT_IO_SIZE_KB],
        /* A capability, set whatever the route: whoever infers the path from it is caught. */
        .nvfs.dstatusflags = 1U << CU_FILE_NVME_SUPPORTED,
        .nvfs.dcontrolflags =
            (unsigned)flags[CUFILE_PARAM_PROPERTIES_USE_POLL_MODE] << CU_FILE_USE_POLL_MODE |
            (unsigned)flags[CUFILE_PARAM_PROPERTIES_ALLOW_COMPAT_MODE] << CU_FILE_ALLOW_COMPAT_MODE,
        .fflags = 1U << CU_FILE_BATCH_IO_SUPPORTED | 1U << CU_FILE_PARALLEL_IO_SUPPORTED,
        .max_device_cache_size = (unsigned)sizes[CUFILE_PARAM_PROPERTIES_MAX_DEVICE_CACHE_SIZE_KB],
        .per_buffer_cache_size = (unsigned)sizes[CUFILE_PARAM_PROPERTIES_PER_BUFFER_CACHE_SIZE_KB],
        .max_device_pinned_mem_size =
            (unsigned)sizes[CUFILE_PARAM_PROPERTIES_MAX_DEVICE_PINNED_MEM_SIZE_KB],
        .max_batch_io_size = (unsigned)sizes[CUFILE_PARAM_PROPERTIES_IO_BATCHSIZE],
        .max_batch_io_timeout_msecs = (unsigned)sizes[CUFILE_PARAM_PROPERTIES_BATCH_IO_TIMEOUT_MS],
    };
    return STATUS(CU_FILE_SUCCESS);
}

static CUfileError_t get_size(CUFileSizeTConfigParameter_t parameter, size_t *value)
{
    if (parameter >= sizeof loaded.sizes / sizeof *loaded.sizes)
        return STATUS(CU_FILE_INVALID_VALUE);
    *value = config()->sizes[parameter];
    return STATUS(CU_FILE_SUCCESS);
}
SINCE(1140, cuFileGetParameterSizeT, get_size);

static CUfileError_t get_flag(CUFileBoolConfigParameter_t parameter, bool *value)
{
    if (parameter >= sizeof loaded.flags / sizeof *loaded.flags)
        return STATUS(CU_FILE_INVALID_VALUE);
    *value = config()->flags[parameter];
    return STATUS(CU_FILE_SUCCESS);
}
SINCE(1140, cuFileGetParameterBool, get_flag);

static CUfileError_t get_pool(size_t *sizes_kib, size_t *counts, int length)
{
    if ((size_t)length != config()->pool_class_count)
        return STATUS(CU_FILE_INVALID_VALUE);
    for (int i = 0; i < length; i++) {
        sizes_kib[i] = config()->pool[i].size_kib;
        counts[i] = config()->pool[i].count;
    }
    return STATUS(CU_FILE_SUCCESS);
}
SINCE(1150, cuFileGetParameterPosixPoolSlabArray, get_pool);
