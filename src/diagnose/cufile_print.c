#include "diagnose/cufile_text.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/table.h"
#include "base/terminal.h"
#include "base/units.h"

#include <math.h>
#include <string.h>

enum { SHOWN_MESSAGES = 5 };

static const char *const directions[] = {"read", "write"};

/* A column's figure is at `path` in the row's object; the path's end tells its unit. */
struct column {
    const char *heading, *path;
};

static void figure_cell(struct table *table, const json_t *row, const char *path)
{
    const double value = json_number_at(row, path);
    if (isnan(value))
        table_cell(table, "-");
    else if (strstr(path, "per_second"))
        table_cell(table, "%s", format_rate(value).text);
    else if (strstr(path, "bytes"))
        table_cell(table, "%s", format_bytes(value).text);
    else if (strstr(path, "_ns"))
        table_cell(table, "%s", format_ns(value).text);
    else
        table_cell(table, "%.0f", value);
}

/* A table of a name and figures, which is printed only if it gets a row. */
struct listing {
    const char *heading;
    const struct column *columns;
    struct table table;
};

static void add_row(struct listing *listing, const json_t *row, const char *name, const char *more)
{
    bool moved = false;
    for (const struct column *column = listing->columns; column->path; column++)
        moved |= json_number_at(row, column->path) > 0;
    if (!moved)
        return;
    if (!listing->table.cell_count) {
        table_cell(&listing->table, "%s", listing->heading);
        for (const struct column *column = listing->columns; column->path; column++)
            table_cell(&listing->table, "%s", column->heading);
        listing->table.align = arena_printf(&listing->table.arena, "%.*s",
                                            (int)listing->table.cell_count, "lrrrrrrrrrrrrrrr");
    }
    table_cell(&listing->table, "%s%s%s", name, *more ? " " : "", more);
    for (const struct column *column = listing->columns; column->path; column++)
        figure_cell(&listing->table, row, column->path);
}

static void print_listing(struct listing *listing, FILE *out)
{
    if (!listing->table.cell_count)
        return;
    fputc('\n', out);
    table_print(&listing->table, out);
}

static void print_members(const json_t *rows, const char *heading, const struct column *columns,
                          FILE *out)
{
    struct listing listing = {.heading = heading, .columns = columns};
    const char *name = NULL;
    const json_t *row = NULL;
    json_object_foreach((json_t *)rows, name, row)
        add_row(&listing, row, name, "");
    print_listing(&listing, out);
}

static void print_totals(const json_t *document, FILE *out)
{
    static const struct column columns[] = {{"calls", "ops"},
                                            {"bytes", "bytes"},
                                            {"in batches", "batch_bytes"},
                                            {"last second", "recent_bytes_per_second"},
                                            {"latency", "recent_latency_ns"},
                                            {0}};
    struct listing totals = {.heading = "", .columns = columns};
    for (size_t i = 0; i < COUNT_OF(directions); i++) {
        json_t *row = json_copy(json_at(document, directions[i]));
        json_object_update_missing(row, json_at(json_at(document, "counters"), directions[i]));
        add_row(&totals, row, directions[i], "");
        json_decref(row);
    }
    print_listing(&totals, out);
}

static void print_gpus(json_t *gpus, FILE *out)
{
    static const struct column flow[] = {{"transfers", "ops"},
                                         {"bytes", "bytes"},
                                         {"p2p", "p2p"},
                                         {"compat", "compat"},
                                         {"unaligned", "unaligned"},
                                         {"rerouted", "rerouted"},
                                         {"errors", "errors"},
                                         {0}},
                               registered[] = {{"registered", "ops"},
                                               {"freed", "freed"},
                                               {"bytes", "bytes"},
                                               {"errors", "errors"},
                                               {0}},
                               pool[] = {{"buffers", "buffers"},
                                         {"in use", "used"},
                                         {"bytes", "bytes"},
                                         {0}};
    struct listing flows = {.heading = "GPU", .columns = flow},
                   buffers = {.heading = "buffers of GPU", .columns = registered},
                   pools = {.heading = "pool of GPU", .columns = pool};
    const char *key = NULL, *size = NULL;
    const json_t *gpu = NULL, *slabs = NULL;
    json_object_foreach(gpus, key, gpu) {
        char name[80], kind[80];
        const char *index = json_text_at(gpu, "index");
        snprintf(name, sizeof name, strcmp(key, index) != 0 ? "%s (%.8s)" : "%s", index, key);
        for (size_t i = 0; i < COUNT_OF(directions); i++)
            add_row(&flows, json_at(gpu, directions[i]), name, directions[i]);
        add_row(&buffers, json_at(gpu, "registered"), name, "");
        add_row(&pools, json_at(gpu, "pool"), name, "GPU memory");
        json_object_foreach(json_at(gpu, "host_pools"), size, slabs) {
            snprintf(kind, sizeof kind, "host, %s KiB", size);
            add_row(&pools, slabs, name, kind);
        }
    }
    print_listing(&flows, out);
    print_listing(&buffers, out);
    print_listing(&pools, out);
}

static void print_rdma(json_t *rdma, FILE *out)
{
    static const struct column columns[] = {
        {"read", "read_bytes"}, {"written", "write_bytes"}, {"both", "bytes"}, {0}};
    struct listing flows = {.heading = "RDMA", .columns = columns};
    const char *gpu = NULL, *nic = NULL;
    json_t *nics = NULL, *flow = NULL;
    json_object_foreach(rdma, gpu, nics)
        json_object_foreach(nics, nic, flow)
            add_row(&flows, flow, gpu, nic);
    print_listing(&flows, out);
}

static void print_counters(const json_t *document, FILE *out)
{
    static const struct column calls[] = {{"ok", "ok"}, {"errors", "errors"}, {0}},
                               sizes[] = {{"reads", "reads"}, {"writes", "writes"}, {0}},
                               memory[] = {{"regions", "regions"}, {"bytes", "bytes"}, {0}};
    const json_t *counters = json_at(document, "counters");
    print_totals(document, out);
    print_members(json_at(counters, "calls"), "call", calls, out);
    print_members(json_at(counters, "sizes"), "size in KiB", sizes, out);
    print_gpus(json_at(counters, "gpus"), out);
    print_rdma(json_at(counters, "rdma"), out);
    print_members(json_at(counters, "rdma_memory"), "RDMA memory", memory, out);
}

static void print_label(const char *label, enum style style, const char *text, FILE *out)
{
    fprintf(out, "\n%s%s:%s %s\n", terminal_style(out, style), label,
            terminal_style(out, STYLE_PLAIN), text);
}

static void print_error(const json_t *error, FILE *out)
{
    const bool harmless = json_is_true(json_at(error, "harmless"));
    print_label(harmless ? "harmless" : "problem", harmless ? STYLE_DIM : STYLE_BAD,
                json_text_at(error, "cause"), out);
    const json_t *messages = json_at(error, "messages");
    for (size_t i = 0; i < json_array_size(messages) && i < SHOWN_MESSAGES; i++) {
        const json_t *message = json_array_get(messages, i);
        fprintf(out, "  line %.0f", json_number_at(message, "first_line"));
        if (json_number_at(message, "count") > 1)
            fprintf(out, " and %.0f more", json_number_at(message, "count") - 1);
        fprintf(out, ": %s %s", json_text_at(message, "level"), json_text_at(message, "text"));
        if (*json_text_at(message, "code_text"))
            fprintf(out, " (%s)", json_text_at(message, "code_text"));
        fputc('\n', out);
    }
    if (json_array_size(messages) > SHOWN_MESSAGES)
        fprintf(out, "  and %zu more kinds, which --json lists\n",
                json_array_size(messages) - SHOWN_MESSAGES);
    if (!harmless)
        fprintf(out, "  remedy: %s\n", json_text_at(error, "remedy"));
}

void cufile_text_print(const json_t *document, FILE *out)
{
    fputs(json_text_at(document, "format"), out);
    if (json_number_at(document, "processes") > 1)
        fprintf(out, ", %.0f processes", json_number_at(document, "processes"));
    if (*json_text_at(document, "cufile_version"))
        fprintf(out, ", libcufile %s", json_text_at(document, "cufile_version"));
    fputc('\n', out);
    size_t i = 0;
    const json_t *each = NULL;
    json_array_foreach(json_at(document, "notes"), i, each)
        fprintf(out, "note: %s\n", json_string_value(each));
    print_label("path", STYLE_BOLD, json_text_at(document, "path/route"), out);
    json_array_foreach(json_at(document, "path/evidence"), i, each)
        fprintf(out, "  %s\n", json_string_value(each));
    if (*json_text_at(document, "path/caveat"))
        fprintf(out, "  %s\n", json_text_at(document, "path/caveat"));
    print_counters(document, out);
    json_array_foreach(json_at(document, "findings"), i, each) {
        print_label("finding", STYLE_WARNING, json_text_at(each, "message"), out);
        fprintf(out, "  remedy: %s\n", json_text_at(each, "remedy"));
    }
    json_array_foreach(json_at(document, "errors"), i, each)
        print_error(each, out);
}
