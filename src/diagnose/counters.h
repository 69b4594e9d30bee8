/* One report of libcufile's counters, as gds_stats prints it and as the library logs it at exit. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#define COUNTERS_HEADING "cuFile STATS VERSION"

enum counters_section {
    SECTION_GLOBAL,
    SECTION_SIZES,
    SECTION_GPUS,
    SECTION_GPU_POOLS,
    SECTION_HOST_POOLS,
    SECTION_RDMA,
    SECTION_RDMA_MEMORY,
    SECTION_THREADS,
};

struct counters_reader {
    json_t *report;
    enum counters_section section;
    bool totals_whole; /* the global section was read to its end */
};

struct counters_reader counters_begin(void);
/* Passes over a line that it does not know. */
void counters_read_line(struct counters_reader *reader, const char *line);

/* Adds another process's report to `sum`. Rates cannot be added, and become null. */
void counters_add(json_t *sum, json_t *report);

struct transfers {
    double peer, compat;
    bool untold; /* there was IO whose path the report does not give */
};
struct transfers counters_transfers(const json_t *report);

/* {ops, bytes} of "read" or "write". */
json_t *counters_totals(const json_t *report, const char *direction);
/* What a program should change, as [{code, message, remedy}]. The report may be NULL. */
json_t *counters_findings(const json_t *report);
