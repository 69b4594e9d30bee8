#include "mpi/merge.h"
#include "mpi/timeline.h"
#include "mpi/wire.h"
#include "result/result.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

static json_t *names, *merged;
static struct arena map_arena;
static struct host_map host_map;

static void forget(void)
{
    arena_free(&map_arena);
    host_map = (struct host_map){0};
    json_decref(names);
    json_decref(merged);
    names = merged = NULL;
}

TestSuite(mpi, .fini = forget);

/* A letter for each rank's host. */
static void seat(const char *hosts)
{
    forget();
    names = json_array();
    for (const char *host = hosts; *host; host++)
        json_array_append_new(names, json_stringn(host, 1));
    host_map = host_map_new(names, &map_arena);
}

Test(mpi, shift_leaves_the_host_where_it_can_and_leaves_no_data_out)
{
    const struct {
        const char *hosts;
        uint32_t unshifted;
    } cases[] = {{"ab", 0},     {"aabb", 0}, {"abab", 0}, {"aaabbc", 0},
                 {"abcbab", 0}, {"aaab", 2}, {"aaa", 3}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *hosts = cases[i].hosts;
        seat(hosts);
        uint32_t read = 0, at_home = 0;
        for (uint32_t rank = 0; rank < host_map.ranks; rank++) {
            cr_assert_neq(host_map.shifted[rank], rank);
            read |= 1U << host_map.shifted[rank];
            at_home += hosts[rank] == hosts[host_map.shifted[rank]];
        }
        cr_assert_eq(read, (1U << host_map.ranks) - 1, "%s", hosts);
        cr_assert(at_home == cases[i].unshifted && host_map.unshifted == at_home, "%s", hosts);
    }
}

static json_t *figures(uint64_t ops, uint64_t ns, double seconds)
{
    struct histogram *latency = xcalloc(1, sizeof *latency);
    histogram_record(latency, ns, ops);
    json_t *out = result_figures(ops * 1000, ops, seconds, latency);
    json_object_set_new(out, "histogram", result_histogram(latency));
    json_object_set_new(out, "service_ns", result_latency(latency));
    json_object_set_new(out, "service_histogram", result_histogram(latency));
    free(latency);
    return out;
}

/* `more` is JSON with further keys of the run. */
static json_t *part(uint64_t ops, uint64_t ns, double start, double seconds, const char *more)
{
    json_t *run = result_new_run();
    json_object_update_new(run, json_pack("{s:f, s:o, s:o}", "seconds", seconds, "read",
                                          figures(ops, ns, seconds), "transaction",
                                          figures(ops / 10, 10 * ns, seconds)));
    cr_assert_eq(json_object_update_new(run, json_loads(more, 0, NULL)), 0);
    return json_pack("{s:o, s:f, s:f}", "run", run, "start_seconds", start, "first_done_bytes",
                     5000.0);
}

static void merge_two(json_t *first, json_t *second)
{
    seat("ab");
    struct merge *merge = merge_new(&host_map, 1, false);
    merge_add(merge, 1, second);
    merge_add(merge, 0, first);
    merged = merge_finish(merge);
    json_decref(first);
    json_decref(second);
}

#define assert_near(path, value, slack)                                                            \
    cr_assert_float_eq(json_number_at(merged, path), value, slack, "%s is %g", path,               \
                       json_number_at(merged, path))

Test(mpi, latencies_merge_by_count_and_the_window_spans_all_ranks)
{
    merge_two(part(990, 100001, 0.25, 1, "{}"), part(10, 5000003, 0.75, 2, "{}"));
    assert_near("read/latency_ns/p99", 100001, 800);
    assert_near("read/latency_ns/p99.9", 5000003, 40000);
    assert_near("read/latency_ns/min", 100001, 0);
    assert_near("read/latency_ns/max", 5000003, 0);
    assert_near("read/latency_ns/mean", 0.99 * 100001 + 0.01 * 5000003, 1e-6);
    assert_near("read/service_ns/p99.9", 5000003, 40000);
    assert_near("transaction/ops", 100, 0);
    assert_near("transaction/latency_ns/max", 50000030, 0);
    assert_near("seconds", 2.5, 0);
    assert_near("start_skew_seconds", 0.5, 0);
    assert_near("read/bytes_per_second", 400000, 0);
    assert_near("last_done/bytes_per_second", 400000, 0);
    assert_near("first_done/bytes_per_second", 10000, 0);
    cr_assert_eq(json_integer_value(json_array_get(json_at(merged, "stragglers"), 0)), 1);
}

Test(mpi, each_number_has_its_rule_and_an_unknown_one_is_no_total)
{
    merge_two(part(10, 1, 0, 1,
                   "{\"setup_seconds\": 1.5, \"gpu_busy\": 0.9, \"verified_bytes\": 3, "
                   "\"rate\": {\"offered_iops\": 10.0}, \"link\": {\"share\": 0.7}}"),
              part(10, 1, 0, 1,
                   "{\"setup_seconds\": 2.5, \"gpu_busy\": 0.5, \"verified_bytes\": 4, "
                   "\"rate\": {\"offered_iops\": 10.0}}"));
    assert_near("setup_seconds", 2.5, 0);
    assert_near("gpu_busy", 0.5, 0);
    assert_near("rate/offered_iops", 20, 0);
    cr_assert_eq(json_integer_value(json_at(merged, "verified_bytes")), 7);
    cr_assert(json_is_null(json_at(merged, "sync_seconds")));
    cr_assert(json_is_null(json_at(merged, "link")));
    cr_assert_not_null(json_at(json_array_get(json_at(merged, "ranks"), 0), "link/share"));
}

Test(mpi, neighbours_do_not_hide_a_cache)
{
    seat("aa");
    struct merge *merge = merge_new(&host_map, 1, false);
    for (uint32_t rank = 0; rank < 2; rank++) {
        json_t *own =
            part(10, 1, 0, 1,
                 "{\"path\": {\"route\": \"host\", \"source\": \"device\"}, \"devices\": "
                 "[{\"name\": \"sda\", \"read_bytes\": 100, \"gpuio_read_bytes\": 100}]}");
        merge_add(merge, rank, own);
        json_decref(own);
    }
    merged = merge_finish(merge);
    cr_assert_str_eq(json_text_at(merged, "path/source"), "unknown");
    cr_assert(result_has_warning(merged, WARNING_SOURCE_UNKNOWN));
}

Test(mpi, series_add_up_interval_by_interval)
{
    const double ends[][3] = {{1.01, 2.02, 2.5}, {1.02, 1.4}, {1.0, 2.0, 3.0}};
    struct timeline timeline = {.interval_seconds = 1};
    for (size_t rank = 0; rank < COUNT_OF(ends); rank++) {
        json_t *series = json_array();
        for (size_t i = 0; i < 3 && ends[rank][i] > 0; i++)
            json_array_append_new(series, json_pack("{s:f, s:{s:i, s:i}}", "seconds", ends[rank][i],
                                                    "read", "bytes", 49, "p99_ns", 5));
        timeline_add(&timeline, series);
        json_decref(series);
    }
    merged = timeline_finish(&timeline);
    cr_assert_eq(json_array_size(merged), 3);
    cr_assert_eq(json_number_at(json_array_get(merged, 1), "read/bytes"), 147);
    cr_assert_float_eq(json_number_at(json_array_get(merged, 2), "read/bytes_per_second"), 100,
                       1e-6);
    cr_assert(json_is_null(json_at(json_array_get(merged, 0), "read/p99_ns")));
}

Test(mpi, any_bytes_cross_unchanged)
{
    char text[256] = "";
    for (int i = 1; i < 256; i++)
        text[i - 1] = (char)i;
    struct arena arena = {0};
    merged = wire_pack_text(text);
    cr_assert_str_eq(wire_unpack_text(&arena, json_string_value(merged)), text);
    arena_free(&arena);
}
