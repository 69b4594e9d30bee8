#include "live/counts_text.h"

#include "base/table.h"
#include "base/units.h"

#include <math.h>

static const char *const directions[] = {"read", "write"};

static void add_count(struct table *table, double count)
{
    if (isnan(count))
        table_cell(table, "-");
    else
        table_cell(table, "%.0f", count);
}

static void add_headings(struct table *table, const char *const *headings)
{
    for (; *headings; headings++)
        table_cell(table, "%s", *headings);
}

void counts_print_totals(const json_t *frame, FILE *out)
{
    struct table table = {.align = "lrrr"};
    table_cell(&table, "in %.1f s", json_number_at(frame, "seconds"));
    add_headings(&table, (const char *[]){"ok", "errors", "moved", NULL});
    for (size_t i = 0; i < COUNT_OF(directions); i++) {
        const json_t *figures = json_at(frame, directions[i]);
        if (!json_is_object(figures))
            continue;
        table_cell(&table, "%s", directions[i]);
        add_count(&table, json_number_at(figures, "ops"));
        add_count(&table, json_number_at(figures, "errors"));
        table_cell(&table, "%s", format_bytes(json_number_at(figures, "bytes")).text);
    }
    fputc('\n', out);
    table_print(&table, out);
}

static double count_of_class(const json_t *classes, double least)
{
    size_t i = 0;
    const json_t *pair = NULL;
    json_array_foreach(classes, i, pair)
        if (json_number_value(json_array_get(pair, 0)) == least)
            return json_number_value(json_array_get(pair, 1));
    return classes ? 0 : NAN;
}

static void print_histogram(const json_t *frame, const char *title, const char *key,
                            struct short_text (*format)(double), FILE *out)
{
    const json_t *reads = json_at(json_at(frame, "read"), key),
                 *writes = json_at(json_at(frame, "write"), key);
    struct table table = {.align = "rrrr"};
    add_headings(&table, (const char *[]){title, "below", "reads", "writes", NULL});
    for (int power = 0; power < 63; power++) {
        const double least = ldexp(1, power);
        if (!(count_of_class(reads, least) > 0 || count_of_class(writes, least) > 0))
            continue;
        table_cell(&table, "%s", format(least).text);
        table_cell(&table, "%s", format(2 * least).text);
        add_count(&table, count_of_class(reads, least));
        add_count(&table, count_of_class(writes, least));
    }
    fputc('\n', out);
    table_print(&table, out);
}

void counts_print_histograms(const json_t *frame, FILE *out)
{
    print_histogram(frame, "size from", "sizes", format_bytes, out);
    print_histogram(frame, "latency from", "latencies_ns", format_ns, out);
}

static const char *const paths[] = {"nvfs",      "p2pdma",   "compat", "bounce",
                                    "unaligned", "rerouted", NULL};

static void add_path_row(struct table *table, const json_t *row)
{
    for (size_t i = 0; i < COUNT_OF(directions); i++)
        add_count(table, json_number_at(json_at(row, directions[i]), "ops"));
    add_count(table, fmax(json_number_at(row, "read/errors"), 0) +
                         fmax(json_number_at(row, "write/errors"), 0));
    for (const char *const *path = paths; *path; path++)
        add_count(table, json_number_at(json_at(row, "paths"), *path));
}

static void print_calls(const json_t *calls, FILE *out)
{
    struct table table = {.align = "lr"};
    add_headings(&table, (const char *[]){"call", "count", NULL});
    const char *name = NULL;
    json_t *count = NULL;
    json_object_foreach((json_t *)calls, name, count) {
        table_cell(&table, "%s", name);
        add_count(&table, json_number_value(count));
    }
    fputc('\n', out);
    table_print(&table, out);
}

void counts_print_paths(const json_t *frame, FILE *out)
{
    struct table table = {.align = "lrrrrrrrrr"};
    add_headings(&table, (const char *[]){"", "reads", "writes", "errors", NULL});
    add_headings(&table, paths);
    size_t i = 0;
    const json_t *gpu = NULL;
    json_array_foreach(json_at(frame, "gpus"), i, gpu) {
        table_cell(&table, "GPU %.0f", json_number_at(gpu, "index"));
        add_path_row(&table, gpu);
    }
    table_cell(&table, "total");
    add_path_row(&table, frame);
    fputc('\n', out);
    table_print(&table, out);
    if (json_at(frame, "calls"))
        print_calls(json_at(frame, "calls"), out);
}
