#include "report/ranks_text.h"

#include "base/table.h"
#include "base/units.h"
#include "metrics/metrics.h"
#include "report/run_text.h"
#include "result/result.h"

#include <math.h>

enum { LINE_LIMIT = 8 };

static struct short_text format_seconds(const json_t *figures, const char *path)
{
    return format_ns(json_number_at(figures, path) * (double)NS_PER_SECOND);
}

static void add_row(struct table *table, const json_t *figures, const char *remark)
{
    table_cell(table, "%s", format_rate(run_throughput(figures)).text);
    table_cell(table, "p99 %s", format_ns(run_largest(figures, METRIC_P99)).text);
    table_cell(table, "in %s", format_seconds(figures, "seconds").text);
    table_cell(table, "%s", remark);
}

static void add_rank(struct table *table, const json_t *rank, const char *remark)
{
    table_cell(table, "    rank %.0f on %s", json_number_at(rank, "rank"),
               json_text_at(rank, "host"));
    add_row(table, rank, remark);
}

static void print_parts(FILE *out, const json_t *run)
{
    const json_t *ranks = json_at(run, "ranks"), *hosts = json_at(run, "hosts"), *part = NULL;
    struct table table = {.align = "lrlll"};
    size_t i = 0, lines = 0;
    const bool few_hosts = json_array_size(hosts) > 1 && json_array_size(hosts) <= LINE_LIMIT;
    json_array_foreach(few_hosts ? hosts : NULL, i, part) {
        table_cell(&table, "    host %s", json_text_at(part, "name"));
        add_row(&table, part, "");
    }
    json_array_foreach(json_at(run, "stragglers"), i, part)
        if (lines++ < LINE_LIMIT)
            add_rank(&table, json_array_get(ranks, (size_t)json_integer_value(part)), "straggler");
    json_array_foreach(ranks, i, part)
        if (result_outcome(part) == OUTCOME_FAILED && lines++ < LINE_LIMIT)
            add_rank(&table, part, "failed");
    table_print(&table, out);
}

void ranks_text_print(void *context, const json_t *point, const json_t *run)
{
    const size_t ranks = json_array_size(json_at(run, "ranks")),
                 hosts = json_array_size(json_at(run, "hosts"));
    FILE *out = ((const struct run_text *)context)->out;
    if (ranks == 0 || !out) {
        run_text_print(context, point, run);
        return;
    }
    /* A line for each GPU is too many for a cluster, and their numbers repeat. */
    json_t *totals = json_copy((json_t *)run);
    if (hosts > 1)
        json_object_del(totals, "gpus");
    run_text_print(context, point, totals);
    json_decref(totals);
    if (json_is_object(json_at(run, "last_done")))
        fprintf(out, "  %zu ranks on %zu host%s  first done %s  last done %s  start skew %s\n",
                ranks, hosts, hosts == 1 ? "" : "s",
                format_rate(json_number_at(run, "first_done/bytes_per_second")).text,
                format_rate(json_number_at(run, "last_done/bytes_per_second")).text,
                format_seconds(run, "start_skew_seconds").text);
    print_parts(out, run);
}
