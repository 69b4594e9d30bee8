#include "result/csv.h"

#include "base/alloc.h"
#include "base/file.h"

#include <stdlib.h>
#include <string.h>

enum origin { FROM_POINT, FROM_OPTIONS, FROM_RUN, FROM_DIRECTION, FROM_ROW };

/* Scripts count on this order: add columns only at the end. */
static const struct column {
    const char *name;
    enum origin origin;
    const char *path;
} columns[] = {
    {"point", FROM_POINT, "name"},
    {"run", FROM_ROW, "run"},
    {"status", FROM_ROW, "status"},
    {"engine", FROM_OPTIONS, "engine"},
    {"rw", FROM_OPTIONS, "rw"},
    {"bs", FROM_OPTIONS, "bs"},
    {"threads", FROM_OPTIONS, "threads"},
    {"depth", FROM_OPTIONS, "depth"},
    {"gpu", FROM_OPTIONS, "gpu"},
    {"jobs", FROM_ROW, "jobs"},
    {"direction", FROM_ROW, "direction"},
    {"seconds", FROM_DIRECTION, "seconds"},
    {"bytes", FROM_DIRECTION, "bytes"},
    {"ops", FROM_DIRECTION, "ops"},
    {"bytes_per_second", FROM_DIRECTION, "bytes_per_second"},
    {"iops", FROM_DIRECTION, "iops"},
    {"min_ns", FROM_DIRECTION, "latency_ns/min"},
    {"mean_ns", FROM_DIRECTION, "latency_ns/mean"},
    {"p50_ns", FROM_DIRECTION, "latency_ns/p50"},
    {"p90_ns", FROM_DIRECTION, "latency_ns/p90"},
    {"p99_ns", FROM_DIRECTION, "latency_ns/p99"},
    {"p99.9_ns", FROM_DIRECTION, "latency_ns/p99.9"},
    {"max_ns", FROM_DIRECTION, "latency_ns/max"},
    {"depth_reached", FROM_RUN, "depth/reached"},
    {"cpu_cores", FROM_RUN, "cpu/cores"},
    {"sync_seconds", FROM_RUN, "sync_seconds"},
    {"route", FROM_RUN, "path/route"},
    {"source", FROM_RUN, "path/source"},
    {"warnings", FROM_ROW, "warnings"},
    {"error", FROM_ROW, "error"},
    {"gib_per_cpu_second", FROM_RUN, "efficiency/gib_per_cpu_second"},
    {"gib_per_joule", FROM_RUN, "efficiency/gib_per_joule"},
    {"offered_iops", FROM_RUN, "rate/offered_iops"},
    {"service_p99_ns", FROM_DIRECTION, "service_ns/p99"},
    {"transaction_p50_ns", FROM_RUN, "transaction/latency_ns/p50"},
    {"transaction_p99_ns", FROM_RUN, "transaction/latency_ns/p99"},
    {"gpu_busy", FROM_RUN, "gpu_busy"},
    {"finish_seconds", FROM_RUN, "finish_seconds"},
    {"durable_seconds", FROM_RUN, "durable_seconds"},
};

void csv_write_text(FILE *out, const char *text)
{
    const bool quoted = text[strcspn(text, ",;\"\r\n\t")] != '\0';
    const char first = text[strspn(text, " ")];
    fputs(quoted ? "\"" : "", out);
    fputs(first && strchr("=+-@\t\r", first) ? "'" : "", out);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', out);
        fputc(*text, out);
    }
    fputs(quoted ? "\"" : "", out);
}

/* An option in which the jobs differ has no one value. */
static const json_t *common_option(const json_t *point, const char *key)
{
    const json_t *jobs = json_at(point, "jobs"), *job = NULL;
    const json_t *first = json_at(json_at(json_array_get(jobs, 0), "options"), key);
    size_t i = 0;
    json_array_foreach(jobs, i, job)
        if (!json_equal(first, json_at(json_at(job, "options"), key)))
            return NULL;
    return first;
}

static json_t *joined_codes(const json_t *run)
{
    struct error codes = {0};
    size_t i = 0;
    const json_t *warning = NULL;
    json_array_foreach(json_at(run, "warnings"), i, warning)
        error_append(&codes, "%s%s", i ? " " : "", json_text_at(warning, "code"));
    return json_string(codes.text);
}

/* `run` is NULL for a point that has none, and `direction` for a run that measured nothing. */
static void write_row(FILE *out, const json_t *point, size_t run_number, const json_t *run,
                      const char *direction)
{
    const json_t *figures = direction ? json_at(run, direction) : NULL;
    json_t *row = json_pack(
        "{s:o, s:O?, s:o, s:s?, s:o, s:O?}", "run", json_count_if(run, run_number), "status",
        json_at(run ? run : point, "status"), "jobs",
        json_count(json_array_size(json_at(point, "jobs"))), "direction",
        json_is_true(json_at(figures, "readback")) ? "readback" : direction, "warnings",
        joined_codes(run), "error", run ? json_at(run, "error") : json_at(point, "reason"));
    const json_t *const origins[] = {
        [FROM_POINT] = point, [FROM_RUN] = run, [FROM_DIRECTION] = figures, [FROM_ROW] = row};
    for (const struct column *column = columns; column < columns + COUNT_OF(columns); column++) {
        const json_t *value = column->origin == FROM_OPTIONS
                                  ? common_option(point, column->path)
                                  : json_at(origins[column->origin], column->path);
        fputs(column > columns ? "," : "", out);
        if (json_is_string(value))
            csv_write_text(out, json_string_value(value));
        else if (json_is_integer(value))
            fprintf(out, "%lld", json_integer_value(value));
        else if (json_is_real(value))
            fprintf(out, "%.12g", json_real_value(value));
    }
    fputc('\n', out);
    json_decref(row);
}

static void write_point(FILE *out, const json_t *point)
{
    size_t i = 0;
    const json_t *run = NULL;
    json_array_foreach(json_at(point, "runs"), i, run) {
        const bool reads = json_is_object(json_at(run, "read")),
                   writes = json_is_object(json_at(run, "write"));
        if (json_is_object(json_at(run, "mixed")))
            write_row(out, point, i + 1, run, "mixed");
        else if (reads || !writes)
            write_row(out, point, i + 1, run, reads ? "read" : NULL);
        if (writes)
            write_row(out, point, i + 1, run, "write");
    }
    if (i == 0)
        write_row(out, point, 0, NULL, NULL);
}

bool csv_save(const json_t *result, const char *path, struct error *error)
{
    struct output output;
    if (!output_open(&output, path, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        fprintf(output.stream, "%s%c", columns[i].name, i + 1 < COUNT_OF(columns) ? ',' : '\n');
    size_t i = 0;
    const json_t *point = NULL;
    json_array_foreach(json_at(result, "points"), i, point)
        write_point(output.stream, point);
    return output_commit(&output, error);
}
