/* A comparison as CSV: a row a metric, in plain numbers. */
#include "compare/display.h"

#include "result/csv.h"

#include <math.h>

static const char *const number_keys[] = {
    "base",           "new",       "change",   "low",         "high",         "p",
    "p_corrected",    "base_runs", "new_runs", "runs_needed", "base_results", "new_results",
    "results_needed", "spread"};

static void put_row(FILE *out, const json_t *point, const json_t *metric)
{
    csv_write_text(out, json_text_at(point, "name"));
    fprintf(out, ",%s,%s,%s", json_text_at(point, "verdict"), json_text_at(metric, "name"),
            json_text_at(metric, "verdict"));
    for (size_t i = 0; i < COUNT_OF(number_keys); i++) {
        const double value = json_number_at(metric, number_keys[i]);
        fputc(',', out);
        if (!isnan(value))
            fprintf(out, "%.12g", value);
    }
    fputc(',', out);
    csv_write_text(out, json_text_at(metric, "began"));
    fputc('\n', out);
}

void comparison_print_csv(const json_t *comparison, FILE *out)
{
    fputs("point,point_verdict,metric,verdict", out);
    for (size_t i = 0; i < COUNT_OF(number_keys); i++)
        fprintf(out, ",%s", number_keys[i]);
    fputs(",began\n", out);
    size_t i = 0;
    const json_t *point = NULL;
    json_array_foreach(json_at(comparison, "points"), i, point)
        for (size_t j = 0; j == 0 || j < json_array_size(json_at(point, "metrics")); j++)
            put_row(out, point, json_array_get(json_at(point, "metrics"), j));
}
