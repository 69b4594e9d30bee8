#include "summary/warnings.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "result/warning.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

/* Ten seconds at `iops`, but at `share` of that from one tenth of a second up to another. */
static void assert_judged(double iops, double share, uint32_t from, uint32_t to, const char *says)
{
    struct trail trail = {.count = 101};
    for (uint32_t i = 1; i < trail.count; i++) {
        const double ops = trail.marks[i - 1].ops + iops / 10 * (i > from && i <= to ? share : 1);
        trail.marks[i] = (struct trail_mark){i / 10.0, ops, ops * 1024};
    }
    json_t *run = json_pack("{s:[]}", "warnings");
    warnings_check_steadiness(run, &trail);
    const char *message = json_text_at(json_array_get(json_at(run, "warnings"), 0), "message");
    cr_assert(says ? strstr(message, says) != NULL : !*message, "'%s'", message);
    json_decref(run);
}

Test(warnings, a_lasting_change_or_a_stall_is_told_with_its_time)
{
    assert_judged(600, 1 / 6.0, 50, 100, "fell from 600 KiB/s to 100 KiB/s at 5.0 s");
    assert_judged(600, 0.5, 0, 20, "rose from 300 KiB/s to 600 KiB/s at 2.0 s");
    assert_judged(600, 0, 40, 46, "nothing completed for 0.6 s, from 4.0 s on");
    assert_judged(600, 0, 25, 62, "nothing completed for 3.7 s, from 2.5 s on");
}

Test(warnings, an_even_rate_a_small_change_a_blip_and_chance_are_not_unsteady)
{
    assert_judged(600, 1, 0, 0, NULL);
    assert_judged(600, 0.8, 50, 100, NULL);
    assert_judged(600, 0, 40, 43, NULL);
    assert_judged(10, 1 / 6.0, 50, 100, NULL);
}

Test(warnings, the_schema_lists_the_codes_of_the_table)
{
    json_t *schema = json_load_file("docs/result.schema.json", 0, NULL);
    const json_t *listed = json_at(schema, "$defs/warning_code/examples");
    for (size_t i = 0; i < WARNING_COUNT; i++)
        cr_expect_str_eq(json_string_value(json_array_get(listed, i)), warning_codes[i]);
    /* Only stored results of 0.1 have the last one. */
    cr_expect_str_eq(json_string_value(json_array_get(listed, WARNING_COUNT)), "mixed-settings");
    cr_expect_eq(json_array_size(listed), WARNING_COUNT + 1);
    json_decref(schema);
}

Test(warnings, the_manual_has_one_row_for_each_code)
{
    struct error error;
    char *manual = file_read("docs/trust.md", MIB, NULL, &error), code[64];
    cr_assert_not_null(manual, "%s", error.text);
    unsigned rows[WARNING_COUNT + 1] = {0};
    for (const char *row = strstr(manual, "\n| Code | When |"); row && starts_with(row, "\n|");
         row = strchr(row + 1, '\n'))
        if (sscanf(row, "\n| `%63[^`]", code) == 1)
            rows[warning_of_code(code)]++;
    for (size_t i = 0; i < WARNING_COUNT; i++)
        cr_expect_eq(rows[i], 1, "%u rows for %s", rows[i], warning_codes[i]);
    cr_expect_eq(rows[WARNING_COUNT], 0, "the manual has a code that the table lacks");
    free(manual);
}
