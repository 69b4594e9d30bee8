#include "import/gdsio_line.h"

#include "base/alloc.h"
#include "base/units.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST_FIGURE 4e18

struct unit {
    const char *name;
    double factor;
};

/* Old versions say KB and GB for the same powers of 1024. */
static const struct unit size_units[] = {{"(KiB)", KIB}, {"(KB)", KIB}, {NULL, 0}};
static const struct unit rate_units[] = {{"GiB/sec", GIB}, {"GB/sec", GIB}, {"GiB/s", GIB},
                                         {"MiB/sec", MIB}, {"MB/sec", MIB}, {NULL, 0}};
static const struct unit time_units[] = {{"usecs", 1e-6}, {"msecs", 1e-3}, {"secs", 1}, {NULL, 0}};

static const char *const later_labels[] = {
    "XferType:",   "Threads:",     "IoDepth:", "DataSetSize:", "IOSize:",
    "Throughput:", "Avg_Latency:", "ops:",     "total_time",   "total_latency",
};

/* Reads on after a failure, which keeps the grammar free of checks; the first failure is kept. */
struct cursor {
    const char *at, *field;
    const char *failed_field, *failed_at;
};

/* Bytes outside ASCII count as space: web pages bring no-break spaces and wide commas. */
static const char *skip_space(const char *text)
{
    while (isspace((unsigned char)*text) || *text == ',' || *text & 0x80)
        text++;
    return text;
}

static void give_up(struct cursor *cursor)
{
    if (!cursor->failed_field) {
        cursor->failed_field = cursor->field;
        cursor->failed_at = skip_space(cursor->at);
    }
}

static bool accept(struct cursor *cursor, const char *word)
{
    const char *at = skip_space(cursor->at);
    if (strncasecmp(at, word, strlen(word)) != 0)
        return false;
    cursor->at = at + strlen(word);
    return true;
}

static bool accept_label(struct cursor *cursor, const char *label)
{
    cursor->field = label;
    if (!accept(cursor, label))
        return false;
    accept(cursor, ":");
    return true;
}

static struct cursor *field(struct cursor *cursor, const char *label)
{
    if (!accept_label(cursor, label))
        give_up(cursor);
    return cursor;
}

static void take_word(struct cursor *cursor, char *word, size_t size)
{
    size_t length = 0;
    for (cursor->at = skip_space(cursor->at);
         length + 1 < size && (isalnum((unsigned char)*cursor->at) || *cursor->at == '_');)
        word[length++] = (char)toupper((unsigned char)*cursor->at++);
    word[length] = '\0';
    if (length == 0)
        give_up(cursor);
}

static double take_number(struct cursor *cursor)
{
    char *end = NULL;
    const char *at = skip_space(cursor->at);
    const double value = strtod(at, &end);
    /* Read as 1 and then 5, "1,5" would be a silent misreading. */
    if (!isdigit((unsigned char)*at) || value > LARGEST_FIGURE / KIB ||
        (*end == ',' && isdigit((unsigned char)end[1]))) {
        give_up(cursor);
        return 0;
    }
    cursor->at = end;
    return value;
}

/* The unit's factor, or 0 if none follows. */
static double accept_unit(struct cursor *cursor, const struct unit *units)
{
    while (units->name && !accept(cursor, units->name))
        units++;
    return units->factor;
}

static double take_unit(struct cursor *cursor, const struct unit *units)
{
    const double factor = accept_unit(cursor, units);
    if (factor == 0)
        give_up(cursor);
    return factor;
}

static double take_quantity(struct cursor *cursor, const struct unit *units)
{
    const double value = take_number(cursor);
    return value * take_unit(cursor, units);
}

/* gdsio prints 0 for a run of one request, and divides by zero for one of none. */
static double take_latency_us(struct cursor *cursor)
{
    if (accept(cursor, "-nan") || accept(cursor, "nan") || accept(cursor, "inf"))
        return NAN;
    const double us = take_number(cursor);
    return us > 0 ? us : NAN;
}

static void take_block_size(struct cursor *cursor, struct gdsio_line *line)
{
    double sizes[3] = {take_number(cursor)};
    for (size_t i = 1; i < COUNT_OF(sizes) && accept(cursor, "-"); i++)
        sizes[i] = take_number(cursor);
    const double unit = take_unit(cursor, size_units);
    line->block_bytes = (uint64_t)(sizes[0] * unit);
    line->last_block_bytes = (uint64_t)(sizes[1] * unit);
    line->block_step_bytes = (uint64_t)(sizes[2] * unit);
}

/* Without a unit the sizes are bytes or KiB, by version: the line's other figures tell which. */
static double infer_size_unit(double moved, const struct gdsio_line *line)
{
    return line->bytes_per_second * line->seconds > moved * sqrt(KIB) ? KIB : 1;
}

static const char *finish(const struct cursor *cursor, struct error *error)
{
    if (!cursor->failed_field)
        return cursor->at;
    if (*cursor->failed_at)
        error_set(error, STATUS_USAGE, "cannot read %s at '%.24s'", cursor->failed_field,
                  cursor->failed_at);
    else
        error_set(error, STATUS_USAGE, "the line is cut off at %s", cursor->failed_field);
    return NULL;
}

const char *gdsio_line_parse(const char *text, struct gdsio_line *line, struct error *error)
{
    const char *start = strcasestr(text, "IoType:");
    struct cursor cursor = {.at = start ? start : text};
    *line = (struct gdsio_line){0};
    take_word(field(&cursor, "IoType"), line->io_type, sizeof line->io_type);
    take_word(field(&cursor, "XferType"), line->xfer_type, sizeof line->xfer_type);
    line->threads = (uint64_t)take_number(field(&cursor, "Threads"));
    if (accept_label(&cursor, "IoDepth"))
        line->depth = (uint64_t)take_number(&cursor);
    const double moved = take_number(field(&cursor, "DataSetSize"));
    const double data_set = accept(&cursor, "/") ? take_number(&cursor) : 0;
    double size_unit = accept_unit(&cursor, size_units);
    take_block_size(field(&cursor, "IOSize"), line);
    line->bytes_per_second = take_quantity(field(&cursor, "Throughput"), rate_units);
    const double latency = take_latency_us(field(&cursor, "Avg_Latency"));
    line->mean_latency_ns = latency * take_unit(&cursor, time_units) * NS_PER_SECOND;
    const bool overflowed = accept(field(&cursor, "ops"), "-"); /* printed as a 32-bit int */
    line->ops = take_number(&cursor) * (overflowed ? NAN : 1);
    if (!accept_label(&cursor, "total_latency"))
        field(&cursor, "total_time");
    line->seconds = take_quantity(&cursor, time_units);

    if (size_unit == 0)
        size_unit = infer_size_unit(moved, line);
    line->moved_bytes = (uint64_t)(moved * size_unit);
    line->data_set_bytes = (uint64_t)(data_set * size_unit);
    return finish(&cursor, error);
}

bool gdsio_job_line_parse(const char *text, struct gdsio_job_line *line, struct error *error)
{
    const char *start = strcasestr(text, "Job ID");
    struct cursor cursor = {.at = start ? start : text};
    line->id = (uint64_t)take_number(field(&cursor, "Job ID"));
    take_number(field(&cursor, "Threads"));
    line->moved_bytes = (uint64_t)take_quantity(field(&cursor, "DataSetSize"), size_units);
    line->bytes_per_second = take_quantity(field(&cursor, "Throughput"), rate_units);
    line->mean_latency_ns = take_latency_us(field(&cursor, "Avg_Latency")) * NS_PER_US;
    return finish(&cursor, error) != NULL;
}

/* A label and then a value, which a script's `grep IoType:` or `awk '/Throughput:/'` is not. */
static bool has_field(const char *text, const char *label)
{
    const char *at = strcasestr(text, label);
    return at && isalnum((unsigned char)*skip_space(at + strlen(label)));
}

bool gdsio_line_resembles(const char *text)
{
    return strstr(text, "IoType: R") || strstr(text, "IoType: W") || has_field(text, "XferType:") ||
           has_field(text, "DataSetSize:") ||
           (has_field(text, "Avg_Latency:") && has_field(text, "ops:"));
}

bool gdsio_line_continues(const char *text)
{
    struct cursor cursor = {.at = text};
    for (size_t i = 0; i < COUNT_OF(later_labels); i++)
        if (accept(&cursor, later_labels[i]))
            return true;
    return false;
}
