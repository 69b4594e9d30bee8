/* A comparison as JUnit XML: a test case a point, which fails exactly if it fails the gate. */
#include "base/text.h"
#include "compare/display.h"

#include <string.h>

/* XML has no way at all to write most control characters, U+FFFE or U+FFFF. */
static void put_xml(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (starts_with(text, "\xef\xbf\xbe") || starts_with(text, "\xef\xbf\xbf")) {
            fputc('?', out);
            text += 2;
        } else if (strchr("<>&\"", *text)) {
            fputs(*text == '<'   ? "&lt;"
                  : *text == '>' ? "&gt;"
                  : *text == '&' ? "&amp;"
                                 : "&quot;",
                  out);
        } else if (*text == '\n' || *text == '\t') {
            fprintf(out, "&#%d;", *text);
        } else {
            fputc((unsigned char)*text < ' ' ? '?' : *text, out);
        }
    }
}

static void put_details(FILE *out, const json_t *point)
{
    size_t i = 0;
    const json_t *item = NULL;
    json_array_foreach(json_at(point, "metrics"), i, item) {
        const struct metric_cells cells = metric_cells(point, item);
        fprintf(out, "%s: %s to %s, %s (95%% interval %s; runs %s): %s\n", cells.text[CELL_METRIC],
                cells.text[CELL_BASE], cells.text[CELL_NEW], cells.text[CELL_CHANGE],
                cells.text[CELL_INTERVAL], cells.text[CELL_RUNS], cells.text[CELL_VERDICT]);
    }
    json_array_foreach(json_at(point, "notes"), i, item) {
        put_xml(out, json_text_at(item, "message"));
        fputc('\n', out);
    }
}

static const char *first_failure(const json_t *point)
{
    return json_string_value(json_array_get(json_at(point, "fails"), 0));
}

/* An inconclusive point that the gate lets through has not passed either. */
static bool is_skipped(const json_t *point)
{
    return !first_failure(point) && strcmp(json_text_at(point, "verdict"), "inconclusive") == 0;
}

static void put_case(FILE *out, const json_t *point)
{
    fputs("    <testcase classname=\"gpuio.compare\" name=\"", out);
    put_xml(out, json_text_at(point, "name"));
    fputs("\">\n", out);
    if (first_failure(point))
        fprintf(out, "      <failure type=\"%s\" message=\"%s\">", first_failure(point),
                json_text_at(point, "verdict"));
    else if (is_skipped(point))
        fputs("      <skipped message=\"inconclusive\"/>\n      <system-out>", out);
    else
        fputs("      <system-out>", out);
    put_details(out, point);
    fprintf(out, "</%s>\n    </testcase>\n", first_failure(point) ? "failure" : "system-out");
}

void comparison_print_junit(const json_t *comparison, FILE *out)
{
    const json_t *points = json_at(comparison, "points"), *item = NULL;
    size_t i = 0, failures = 0, skipped = 0;
    json_array_foreach(points, i, item) {
        failures += first_failure(item) != NULL;
        skipped += is_skipped(item);
    }
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite name=\"gpuio "
            "compare\" tests=\"%zu\" failures=\"%zu\" errors=\"0\" skipped=\"%zu\">\n",
            json_array_size(points), failures, skipped);
    json_array_foreach(points, i, item)
        put_case(out, item);
    fprintf(out, "    <system-out>%s\n", json_text_at(comparison, "between_results/message"));
    json_array_foreach(json_at(comparison, "differences"), i, item) {
        put_xml(out, json_text_at(item, "what"));
        fputs(" was ", out);
        put_xml(out, json_text_at(item, "base"));
        fputs(", is ", out);
        put_xml(out, json_text_at(item, "new"));
        fputc('\n', out);
    }
    fputs("</system-out>\n  </testsuite>\n</testsuites>\n", out);
}
