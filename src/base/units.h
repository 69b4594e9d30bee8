/* Sizes, counts and times as users type them and as gpuio prints them. */
#pragma once

#include "base/error.h"

#include <stdint.h>

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
/* The unit of st_blocks and of the block layer, whatever the device has. */
enum { SECTOR_BYTES = 512 };
#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS (1000 * NS_PER_US)
#define NS_PER_SECOND (1000 * NS_PER_MS)

/* 4k, 4KiB, 64MB, 512B, 3.5g: all powers of 1024. */
bool parse_size(const char *text, uint64_t *bytes, struct error *error);
/* 100, 100k, 1.5m: powers of 1000. */
bool parse_count(const char *text, uint64_t *count, struct error *error);
/* 500ms, 30s, 2m; a bare number is seconds. */
bool parse_duration(const char *text, uint64_t *ns, struct error *error);

/* on, true, yes or 1; off, false, no or 0. */
bool parse_boolean(const char *text, bool *value, struct error *error);

/* Returned by value: `printf("%s", format_bytes(n).text)` needs no buffer. */
struct short_text {
    char text[40];
};

/* For people: three significant digits, and "-" for NaN. */
struct short_text format_bytes(double bytes);           /* 4 KiB, 1.50 GiB */
struct short_text format_rate(double bytes_per_second); /* 20.5 GiB/s */
struct short_text format_count(double count);           /* 950, 5.37M */
struct short_text format_ns(double ns);                 /* 812 ns, 1.20 ms */
struct short_text format_flops(double per_second);
struct short_text format_percent(double share);

/* For commands and names: exact, and read back by the parsers above. */
struct short_text spell_size(uint64_t bytes);  /* 4k, 1000 */
struct short_text spell_duration(uint64_t ns); /* 500ms */
