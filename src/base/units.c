#include "base/units.h"

#include "base/alloc.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct unit {
    const char *name;
    uint64_t scale;
};

#define BINARY_UNIT(letter, scale)                                                                 \
    {letter, scale}, {letter "b", scale}, {letter "i", scale},                                     \
    {                                                                                              \
        letter "ib", scale                                                                         \
    }

static const struct unit size_units[] = {
    {"", 1},
    {"b", 1},
    BINARY_UNIT("k", KIB),
    BINARY_UNIT("m", MIB),
    BINARY_UNIT("g", GIB),
    BINARY_UNIT("t", KIB *GIB),
    BINARY_UNIT("p", MIB *GIB),
    {NULL, 0},
};
static const struct unit count_units[] = {
    {"", 1}, {"k", 1000}, {"m", 1000000}, {"g", 1000000000}, {"t", 1000000000000}, {NULL, 0},
};
static const struct unit time_units[] = {
    {"", NS_PER_SECOND},
    {"ns", 1},
    {"us", NS_PER_US},
    {"\u00b5s", NS_PER_US},
    {"ms", NS_PER_MS},
    {"s", NS_PER_SECOND},
    {"sec", NS_PER_SECOND},
    {"m", 60 * NS_PER_SECOND},
    {"min", 60 * NS_PER_SECOND},
    {"h", 3600 * NS_PER_SECOND},
    {"d", 86400 * NS_PER_SECOND},
    {NULL, 0},
};

static bool parse_scaled(const char *text, const struct unit *unit, const char *expected,
                         uint64_t *value, struct error *error)
{
    char digits[32] = "";
    const size_t length = strspn(text, "0123456789.");
    const char *suffix = text + length + strspn(text + length, " \t");
    while (unit->name && strcasecmp(unit->name, suffix) != 0)
        unit++;
    snprintf(digits, sizeof digits, "%.*s", (int)length, text);
    char *end = NULL;
    const long double number = strtold(digits, &end);
    if (!unit->name || end == digits || *end)
        return fail(error, STATUS_USAGE, "'%s' is not %s", text, expected);
    const long double scaled = number * (long double)unit->scale;
    if (length >= sizeof digits || scaled > (long double)INT64_MAX)
        return fail(error, STATUS_USAGE, "'%s' is too large", text);
    if (unit->scale == 1 && scaled != floorl(scaled))
        return fail(error, STATUS_USAGE, "'%s' is not a whole number", text);
    *value = (uint64_t)roundl(scaled);
    return true;
}

bool parse_size(const char *text, uint64_t *bytes, struct error *error)
{
    return parse_scaled(text, size_units, "a size such as 4k, 64MB or 3.5g", bytes, error);
}

bool parse_count(const char *text, uint64_t *count, struct error *error)
{
    return parse_scaled(text, count_units, "a count such as 16 or 100k", count, error);
}

bool parse_duration(const char *text, uint64_t *ns, struct error *error)
{
    return parse_scaled(text, time_units, "a time such as 500ms, 30s or 2m", ns, error);
}

bool parse_boolean(const char *text, bool *value, struct error *error)
{
    static const char *const words[] = {"off", "on", "false", "true", "no", "yes", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        *value = i % 2;
        if (strcasecmp(words[i], text) == 0)
            return true;
    }
    return fail(error, STATUS_USAGE, "'%s' is neither on nor off", text);
}

static struct short_text format_scaled(double value, double step, const char *const *names,
                                       size_t count, bool trim_whole)
{
    struct short_text out = {"-"};
    if (isnan(value))
        return out;
    size_t unit = 0;
    for (; unit + 1 < count && fabs(value) >= step - 0.5; unit++)
        value /= step;
    int decimals = fabs(value) < 9.995 ? 2 : fabs(value) < 99.95 ? 1 : 0;
    if (value == floor(value) && (trim_whole || unit == 0))
        decimals = 0;
    snprintf(out.text, sizeof out.text, "%.*f%s", decimals, value, names[unit]);
    return out;
}

struct short_text format_bytes(double bytes)
{
    static const char *const names[] = {" B", " KiB", " MiB", " GiB", " TiB", " PiB"};
    return format_scaled(bytes, 1024, names, COUNT_OF(names), true);
}

struct short_text format_rate(double bytes_per_second)
{
    static const char *const names[] = {" B/s", " KiB/s", " MiB/s", " GiB/s", " TiB/s"};
    return format_scaled(bytes_per_second, 1024, names, COUNT_OF(names), false);
}

struct short_text format_count(double count)
{
    static const char *const names[] = {"", "k", "M", "G", "T", "P"};
    return format_scaled(count, 1000, names, COUNT_OF(names), false);
}

struct short_text format_flops(double per_second)
{
    static const char *const names[] = {" FLOP/s",  " kFLOP/s", " MFLOP/s",
                                        " GFLOP/s", " TFLOP/s", " PFLOP/s"};
    return format_scaled(per_second, 1000, names, COUNT_OF(names), false);
}

struct short_text format_percent(double share)
{
    struct short_text out = {"-"};
    if (!isnan(share)) /* adding 0 turns -0 into 0 */
        snprintf(out.text, sizeof out.text, "%.1f%%", round(share * 1000) / 10 + 0.0);
    return out;
}

struct short_text format_ns(double ns)
{
    static const char *const names[] = {" ns", " us", " ms", " s"};
    return format_scaled(ns, 1000, names, COUNT_OF(names), false);
}

static struct short_text spell(uint64_t value, uint64_t step, const char *const *names,
                               size_t count)
{
    size_t unit = 0;
    for (; unit + 1 < count && value && value % step == 0; unit++)
        value /= step;
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%" PRIu64 "%s", value, value ? names[unit] : "");
    return out;
}

struct short_text spell_size(uint64_t bytes)
{
    static const char *const names[] = {"", "k", "m", "g", "t"};
    return spell(bytes, 1024, names, COUNT_OF(names));
}

struct short_text spell_duration(uint64_t ns)
{
    static const char *const names[] = {"ns", "us", "ms", "s"};
    return spell(ns, 1000, names, COUNT_OF(names));
}
