#include "options/option_table.h"

#include <criterion/criterion.h>
#include <string.h>

static struct arena arena;
static struct options options;
static struct error error;

static void start(void)
{
    options_init(&options, &arena);
}

static void forget(void)
{
    arena_free(&arena);
}

TestSuite(options, .init = start, .fini = forget);

static bool set(const char *name, const char *text)
{
    const struct option_row *row = option_find(name, &error);
    return row && option_set(&options, row, text, &arena, &error);
}

Test(options, each_row_has_its_own_name_and_field_and_a_valid_default)
{
    for (const struct option_row *row = option_rows; row < option_rows + option_row_count; row++) {
        cr_assert_eq(option_find(option_key(row).text, &error), row, "%s", row->name);
        cr_assert(!row->initial || set(row->name, row->initial), "%s: %s", row->name, error.text);
        for (const struct option_row *other = option_rows; other < row; other++)
            cr_assert_neq(other->offset, row->offset, "%s and %s", other->name, row->name);
    }
}

Test(options, each_number_takes_its_bounds_and_nothing_beyond)
{
    for (const struct option_row *row = option_rows; row < option_rows + option_row_count; row++) {
        if (row->type != OPTION_SIZE && row->type != OPTION_COUNT && row->type != OPTION_TIME)
            continue;
        cr_assert(set(row->name, option_spell_number(row, row->min).text), "%s", row->name);
        cr_assert(set(row->name, option_spell_number(row, row->max).text), "%s", row->name);
        cr_assert_not(set(row->name, option_spell_number(row, row->max + 1).text), "%s", row->name);
        cr_assert(!row->min || !set(row->name, option_spell_number(row, row->min - 1).text), "%s",
                  row->name);
    }
}

Test(options, the_result_holds_one_spelling_in_bytes_and_seconds)
{
    static const char *const cases[][3] = {
        {"bs", "4KiB", "4096"},
        {"depth", "AUTO", "\"auto\""},
        {"runtime", "500ms", "0.5"},
        {"Rate_IOPS", "100k", "100000"},
        {"direct", "1", "\"on\""},
        {"verify", "yes", "true"},
        {"engine", "GDS_batch", "\"gds-batch\""},
        {"gpu", "7", "7"},
        {"bs-mix", "4096:3 + 1M", "\"4k:3+1m:1\""},
        {"fail-on", "page_cache, holes,holes", "[\"page-cache\",\"holes\"]"},
        {"label", "ab=1", "{\"ab\":\"1\"}"},
        {"label", "a = x=y", "{\"ab\":\"1\",\"a\":\"x=y\"}"},
        {"label", "ab=2", "{\"a\":\"x=y\",\"ab\":\"2\"}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_assert(set(cases[i][0], cases[i][1]), "%s", error.text);
        json_t *value = option_json(&options, option_find(cases[i][0], &error));
        char text[64] = "";
        json_dumpb(value, text, sizeof text - 1, JSON_ENCODE_ANY | JSON_COMPACT);
        json_decref(value);
        cr_assert_str_eq(text, cases[i][2]);
    }
}

Test(options, a_copy_does_not_share_later_items)
{
    cr_assert(set("label", "a=1"));
    const struct options copy = options;
    cr_assert(set("label", "a=2"));
    cr_assert_str_eq(copy.label.items[0], "a=1");
}

Test(options, a_refusal_says_what_would_do)
{
    static const char *const cases[][3] = {
        {"thraeds", "1", "'threads'"},   {"bs", "2g", "limit is 1g"}, {"bs", "auto", "auto"},
        {"split", "auto", "of off, on"}, {"file", "", "empty"},       {"label", "=1", "KEY=VALUE"},
        {"host-engine", "gds", "psync"}, {"bs-mix", "4k:0", "1 to"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_assert_not(set(cases[i][0], cases[i][1]), "%s", cases[i][0]);
        cr_assert(error.status == STATUS_USAGE && strstr(error.text, cases[i][2]), "%s",
                  error.text);
    }
}
