/* The keys of cufile.json that --cufile can set, and the private copy of that file. */
#pragma once

#include "base/alloc.h"
#include "base/json.h"

enum cufile_type { CUFILE_NUMBER, CUFILE_BOOLEAN, CUFILE_WORD, CUFILE_NUMBERS };
enum { CUFILE_NO_PARAMETER = -1 };
/* The first versions that can go peer to peer without nvidia-fs, and that have cuFileGetStatsL3. */
enum { CUFILE_FIRST_P2PDMA = 1130, CUFILE_FIRST_STATS_CALLS = 1150 };

struct cufile_key {
    const char *name; /* its path in the file, with dots */
    enum cufile_type type;
    int parameter; /* its number for cuFileGetParameterSizeT or ...Bool */
};

extern const struct cufile_key cufile_keys[];
extern const size_t cufile_key_count;

/* Checks KEY=VALUE, where KEY may be the last part of a name, and rewrites it in full. */
bool cufile_check_setting(struct arena *arena, const char **text, struct error *error);

#define CUFILE_SYSTEM_CONFIG "/etc/cufile.json"

/* What libcufile would read: the system's file under `root`, and over it, key by key, the one that
 * CUFILE_ENV_PATH_JSON names. The object is empty if there is neither. */
json_t *cufile_config_load(const char *root, struct error *error);
bool cufile_variable_is_true(const char *name);
/* By the settings or the environment. Without this switch no version uses P2PDMA. */
bool cufile_config_enables_p2pdma(const json_t *config);
/* Applies a setting that has passed cufile_check_setting. */
void cufile_config_apply(json_t *config, const char *setting);
/* Takes over the value. */
void cufile_config_set(json_t *config, const char *name, json_t *value);
json_t *cufile_config_get(const json_t *config, const char *name);
