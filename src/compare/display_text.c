/* A comparison on a terminal: what differs, the figures, the notes, and last the verdict. */
#include "base/table.h"
#include "base/terminal.h"
#include "base/text.h"
#include "compare/display.h"

#include <string.h>

enum { NOT_JUDGED_SHOWN = 10 };

static void print_differences(const json_t *comparison, FILE *out)
{
    const size_t count = json_array_size(json_at(comparison, "differences"));
    if (count == 0)
        return;
    json_t *shown = differences_shown(comparison);
    struct table table = {.align = "llll"};
    static const char *const headings[] = {"differs", "BASE", "NEW", "in"};
    for (size_t i = 0; i < COUNT_OF(headings); i++)
        table_cell(&table, "%s", headings[i]);
    for (size_t i = 0; i < json_array_size(shown); i++) {
        const json_t *difference = json_array_get(shown, i);
        table_cell(&table, "%s", json_text_at(difference, "what"));
        table_cell(&table, "%s", json_text_at(difference, "base"));
        table_cell(&table, "%s", json_text_at(difference, "new"));
        table_cell(&table, "%s", difference_scope(&table.arena, difference));
    }
    table_print(&table, out);
    if (count > json_array_size(shown))
        fprintf(out, "and %zu more of these kinds, which --json lists\n",
                count - json_array_size(shown));
    json_decref(shown);
    fputc('\n', out);
}

static void add_row(struct table *table, const char *name, struct metric_cells cells)
{
    table_cell(table, "%s", name);
    for (size_t i = 0; i < CELL_COUNT; i++)
        table_cell(table, "%s", cells.text[i]);
}

static void print_figures(const json_t *points, FILE *out)
{
    struct table table = {.align = "llrrrrrl"};
    add_row(&table, "point", metric_headings);
    size_t i = 0;
    const json_t *point = NULL;
    json_array_foreach(points, i, point) {
        const json_t *metrics = json_at(point, "metrics");
        for (size_t j = 0; j == 0 || j < json_array_size(metrics); j++)
            add_row(&table, j ? "" : json_text_at(point, "name"),
                    metric_cells(point, json_array_get(metrics, j)));
    }
    table_print(&table, out);
    fputc('\n', out);
}

static void print_notes(const json_t *comparison, FILE *out)
{
    struct table table = {.align = "l"};
    size_t i = 0, j = 0;
    const json_t *point = NULL, *note = NULL, *others = json_at(comparison, "not_judged");
    json_array_foreach(json_at(comparison, "points"), i, point)
        json_array_foreach(json_at(point, "notes"), j, note)
            table_cell(&table, "%s: %s", json_text_at(point, "name"),
                       json_text_at(note, "message"));
    json_array_foreach(others, i, point)
        if (i < NOT_JUDGED_SHOWN)
            table_cell(&table, "%s: not judged: %s", json_text_at(point, "name"),
                       json_text_at(point, "reason"));
    if (json_array_size(others) > NOT_JUDGED_SHOWN)
        table_cell(&table, "and %zu more not judged, which --json lists",
                   json_array_size(others) - NOT_JUDGED_SHOWN);
    const bool any = table.cell_count > 0;
    table_print(&table, out);
    fputs(any ? "\n" : "", out);
}

static void print_verdict(const json_t *comparison, FILE *out)
{
    struct arena arena = {0};
    const char *verdict = json_text_at(comparison, "verdict");
    const enum style style = !json_is_true(json_at(comparison, "passed")) ? STYLE_BAD
                             : strcmp(verdict, "inconclusive") == 0       ? STYLE_WARNING
                                                                          : STYLE_GOOD;
    fprintf(out, "%sVerdict: %s%s (%s)\n", terminal_style(out, style), verdict,
            terminal_style(out, STYLE_PLAIN), comparison_tally(&arena, comparison));
    size_t i = 0;
    const json_t *failure = NULL;
    json_array_foreach(json_at(comparison, "failures"), i, failure)
        fprintf(out, "%sFailed:%s %s\n", terminal_style(out, STYLE_BAD),
                terminal_style(out, STYLE_PLAIN), json_text_at(failure, "message"));
    arena_free(&arena);
}

void comparison_print_text(const json_t *comparison, FILE *out)
{
    fprintf(out, "BASE  %s\nNEW   %s\n\n", masked(json_text_at(comparison, "base")).text,
            masked(json_text_at(comparison, "new")).text);
    print_differences(comparison, out);
    print_figures(json_at(comparison, "points"), out);
    print_notes(comparison, out);
    fprintf(out, "%s.\n", json_text_at(comparison, "between_results/message"));
    print_verdict(comparison, out);
}
