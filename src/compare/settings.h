/* The options of a result's jobs as text, so that every version and source spells them alike. */
#pragma once

#include "base/alloc.h"
#include "base/json.h"
#include "options/options.h"
#include "result/result.h"

struct speller {
    struct arena arena; /* holds the texts */
    json_t *rows;       /* by key: the index of its row in the option table */
    json_t *defaults;   /* by key: the text of its default */
};

struct speller speller_new(void);
void speller_free(struct speller *speller);

/* NULL for a key that this version's table does not have. */
const struct option_row *speller_row(const struct speller *speller, const char *key);
/* Any value as a user would type it; "" for none. `key` may be NULL. */
const char *spell_value(struct speller *speller, const char *key, const json_t *value);

/* What the job ran with. A key that is absent or null has its default. */
const char *setting_used(struct speller *speller, const json_t *job, const char *key);
/* The same, but "auto" where the user left it to gpuio. */
const char *setting_given(struct speller *speller, const json_t *job, const char *key);
