#include "base/alloc.h"
#include "base/units.h"
#include "result/result.h"
#include "result/store.h"
#include "sysroot.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATH "result.json"
#define JOURNAL PATH ".journal"

static struct result_store store = {.path = PATH};
static struct error error;
static json_t *result;

static void start(void)
{
    sysroot_create();
    const char *folder = getenv("GPUIO_SYSROOT");
    cr_assert(folder && chdir(folder) == 0);
    result = result_new();
    json_array_append_new(json_at(result, "points"),
                          json_pack("{s:s, s:[], s:[]}", "status", "planned", "jobs", "runs"));
}

static void end(void)
{
    json_decref(result);
    sysroot_remove();
}

TestSuite(store, .init = start, .fini = end);

static off_t size_of(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 ? info.st_size : -1;
}

static void add_run(uint64_t padding_bytes)
{
    result_add_run(json_array_get(json_at(result, "points"), 0),
                   json_pack("{s:s, s:o}", "status", "ok", "padding",
                             json_sprintf("%*s", (int)padding_bytes, "")));
    cr_assert(store_add_run(&store, result, 0, &error), "%s", error.text);
}

static size_t runs_on_disk(void)
{
    json_t *loaded = store_load(PATH, &error);
    cr_assert(loaded, "%s", error.text);
    const size_t count =
        json_array_size(json_at(json_array_get(json_at(loaded, "points"), 0), "runs"));
    json_decref(loaded);
    return count;
}

Test(store, a_small_result_is_whole_after_every_run)
{
    for (size_t runs = 1; runs <= 3; runs++) {
        add_run(1);
        cr_assert(runs_on_disk() == runs && size_of(JOURNAL) == -1);
    }
}

Test(store, the_bytes_written_grow_only_as_the_result_does_and_no_run_is_lost)
{
    off_t rewritten_bytes = 0;
    add_run(512 * KIB);
    for (size_t runs = 0; runs < 200; runs++) {
        add_run(8 * KIB);
        rewritten_bytes += size_of(JOURNAL) == -1 ? size_of(PATH) : 0;
    }
    cr_assert(rewritten_bytes > 0 && rewritten_bytes < 5 * size_of(PATH));
    json_t *loaded = store_load(PATH, &error);
    cr_assert(size_of(JOURNAL) > 0 && json_equal(loaded, result));
    json_decref(loaded);
    cr_assert(store_save(&store, result, &error) && size_of(JOURNAL) == -1);
}

Test(store, a_torn_journal_loses_only_the_torn_run)
{
    add_run(512 * KIB);
    add_run(1);
    const off_t first_end = size_of(JOURNAL);
    add_run(1);
    const off_t second_end = size_of(JOURNAL);
    const struct {
        off_t size;
        size_t runs;
    } cuts[] = {
        {second_end, 3}, {second_end - 2, 2}, {first_end + 1, 2}, {first_end - 2, 1}, {0, 1}};
    for (size_t i = 0; i < COUNT_OF(cuts); i++)
        cr_assert(truncate(JOURNAL, cuts[i].size) == 0 && runs_on_disk() == cuts[i].runs, "%zu", i);
}

/* A kill can come between the rename of the result and the removal of its journal. */
Test(store, a_stale_journal_adds_nothing)
{
    add_run(512 * KIB);
    add_run(1);
    cr_assert(json_save_as(result, PATH, CONTENT_RESULT, &error));
    cr_assert_eq(runs_on_disk(), 2);
    json_array_remove(json_at(json_array_get(json_at(result, "points"), 0), "runs"), 1);
    json_object_set_new(result, "started", json_string("another time"));
    cr_assert(json_save_as(result, PATH, CONTENT_RESULT, &error));
    cr_assert_eq(runs_on_disk(), 1);
}

Test(store, what_is_no_result_of_this_version_is_refused)
{
    static const char *const cases[][2] = {
        {"{\"schema\": 1, \"poi", "not a whole"},
        {"[]", "not a gpuio result"},
        {"{\"schema\": 2, \"points\": []}", "newer gpuio"},
        {"{\"schema\": 1, \"points\": [{\"jobs\": []}]}", "point 1 lacks"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        sysroot_add_bytes("/" PATH, cases[i][0], strlen(cases[i][0]));
        cr_assert_null(store_load(PATH, &error));
        cr_assert(strstr(error.text, cases[i][1]), "%s", error.text);
    }
}
