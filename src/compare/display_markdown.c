/* A comparison for a pull request: what needs attention first, and the rest folded away. */
#include "compare/display.h"

#include <ctype.h>
#include <string.h>

/* A comment on GitHub holds 65,536 characters. */
enum { POINTS_SHOWN = 60, LINES_SHOWN = 30 };

/* Users' text is a code span, in which nothing is markup, a link or a mention. */
static void put_code(FILE *out, const char *text, bool in_table)
{
    int fence = 1;
    for (const char *at = text; (at = strchr(at, '`')); at += strspn(at, "`"))
        fence = (int)strspn(at, "`") >= fence ? (int)strspn(at, "`") + 1 : fence;
    const char *padding = fence > 1 || !*text ? " " : "";
    for (int i = 0; i < fence; i++)
        fputc('`', out);
    fputs(padding, out);
    for (const char *at = text; *at; at++) {
        /* Some renderers let a backslash undo the escape of a '|' that follows it. */
        if (in_table && *at == '|')
            fputs(at > text && at[-1] == '\\' ? " \\" : "\\", out);
        fputc(iscntrl((unsigned char)*at) ? ' ' : *at, out);
    }
    fputs(padding, out);
    for (int i = 0; i < fence; i++)
        fputc('`', out);
}

static void put_cell(FILE *out, const char *text)
{
    fputs("| ", out);
    put_code(out, text, true);
    fputc(' ', out);
}

static void put_remainder(FILE *out, size_t count, size_t shown)
{
    if (count > shown)
        fprintf(out, "\n%zu more are in the JSON output.\n", count - shown);
}

static void print_differences(const json_t *comparison, FILE *out)
{
    const size_t count = json_array_size(json_at(comparison, "differences"));
    struct arena arena = {0};
    json_t *shown = differences_shown(comparison);
    if (count)
        fputs("\n| Differs | BASE | NEW | In |\n|---|---|---|---|\n", out);
    for (size_t i = 0; i < json_array_size(shown); i++) {
        const json_t *difference = json_array_get(shown, i);
        put_cell(out, json_text_at(difference, "what"));
        put_cell(out, json_text_at(difference, "base"));
        put_cell(out, json_text_at(difference, "new"));
        put_cell(out, difference_scope(&arena, difference));
        fputs("|\n", out);
    }
    put_remainder(out, count, json_array_size(shown));
    json_decref(shown);
    arena_free(&arena);
}

static void put_cells(FILE *out, struct metric_cells cells)
{
    for (size_t i = 0; i < CELL_COUNT; i++) {
        const bool alarming =
            !strcmp(cells.text[i], "regressed") || !strcmp(cells.text[i], "missing");
        fprintf(out, alarming ? "| **%s** " : "| %s ", cells.text[i]);
    }
    fputs("|\n", out);
}

static void print_figures(const json_t *points, FILE *out)
{
    fputs("\n| point ", out);
    put_cells(out, metric_headings);
    fputs("|---|---|--:|--:|--:|--:|--:|---|\n", out);
    for (size_t i = 0; i < json_array_size(points) && i < POINTS_SHOWN; i++) {
        const json_t *point = json_array_get(points, i), *metrics = json_at(point, "metrics");
        for (size_t j = 0; j == 0 || j < json_array_size(metrics); j++) {
            if (j)
                fputs("| ", out);
            else
                put_cell(out, json_text_at(point, "name"));
            put_cells(out, metric_cells(point, json_array_get(metrics, j)));
        }
    }
    put_remainder(out, json_array_size(points), POINTS_SHOWN);
}

static void put_note(FILE *out, size_t *count, const json_t *point, const char *message)
{
    if ((*count)++ >= LINES_SHOWN)
        return;
    fputs(*count == 1 ? "\n- " : "- ", out);
    put_code(out, json_text_at(point, "name"), false);
    fputs(": ", out);
    put_code(out, message, false);
    fputc('\n', out);
}

static void print_notes(const json_t *comparison, FILE *out)
{
    size_t i = 0, j = 0, count = 0;
    const json_t *point = NULL, *note = NULL;
    json_array_foreach(json_at(comparison, "points"), i, point)
        json_array_foreach(json_at(point, "notes"), j, note)
            put_note(out, &count, point, json_text_at(note, "message"));
    json_array_foreach(json_at(comparison, "not_judged"), i, point)
        put_note(out, &count, point, json_text_at(point, "reason"));
    put_remainder(out, count, LINES_SHOWN);
}

static void print_summary(const json_t *comparison, FILE *out)
{
    struct arena arena = {0};
    fprintf(out, "### gpuio compare: %s\n\n", json_text_at(comparison, "verdict"));
    put_code(out, json_text_at(comparison, "new"), false);
    fputs(" against ", out);
    put_code(out, json_text_at(comparison, "base"), false);
    fprintf(out, ": %s.\n\n%s.\n", comparison_tally(&arena, comparison),
            json_text_at(comparison, "between_results/message"));
    size_t i = 0;
    const json_t *failure = NULL;
    json_array_foreach(json_at(comparison, "failures"), i, failure)
        fprintf(out, "\n**Failed:** %s.\n", json_text_at(failure, "message"));
    arena_free(&arena);
}

void comparison_print_markdown(const json_t *comparison, FILE *out)
{
    json_t *notable = json_array(), *equivalent = json_array(), *point = NULL;
    size_t i = 0;
    json_array_foreach(json_at(comparison, "points"), i, point)
        if (json_array_size(json_at(point, "fails")))
            json_array_append(notable, point);
    json_array_foreach(json_at(comparison, "points"), i, point)
        if (!json_array_size(json_at(point, "fails")))
            json_array_append(
                strcmp(json_text_at(point, "verdict"), "equivalent") ? notable : equivalent, point);
    print_summary(comparison, out);
    print_differences(comparison, out);
    if (json_array_size(notable))
        print_figures(notable, out);
    print_notes(comparison, out);
    if (json_array_size(equivalent)) {
        fprintf(out, "\n<details%s><summary>%zu equivalent</summary>\n",
                json_array_size(notable) ? "" : " open", json_array_size(equivalent));
        print_figures(equivalent, out);
        fputs("\n</details>\n", out);
    }
    json_decref(notable);
    json_decref(equivalent);
}
