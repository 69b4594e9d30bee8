/* Reading the files that make up one trace. */
#pragma once

#include "trace/format.h"

#include <glob.h>

/* Reads the header of a file of any version. False if it is no trace or cannot be read. */
bool trace_header_read(const char *path, struct trace_header *header);
/* Files named like those of the trace's ranks and hosts, whatever they hold, by real path and in
 * the order of ranks. Needs globfree. */
void trace_list_parts(const char *path, glob_t *found);

struct trace_part {
    int fd;
    uint64_t size_bytes;
    struct trace_header header; /* with its texts terminated */
};

/* The descriptor is the caller's to close. */
bool trace_part_open(struct trace_part *part, const char *path, struct error *error);
/* The sums of the header's tallies. Doubted events may have wrong offsets. */
struct trace_losses {
    uint64_t dropped, filtered, doubted;
};
struct trace_losses trace_part_losses(const struct trace_part *part);
/* False if no sound chunk starts there. */
bool trace_part_chunk(const struct trace_part *part, uint64_t offset_bytes,
                      struct trace_chunk *chunk);
/* Reads the chunk's records from `first` on. Returns how many the file held. */
uint32_t trace_part_records(const struct trace_part *part, const struct trace_chunk *chunk,
                            uint32_t first, struct trace_record *records);
/* How many records this one and its name take, of `left`; 0 if it is damaged. */
static inline uint32_t trace_record_span(const struct trace_record *record, uint32_t left)
{
    if (record->op != TRACE_OP_NAME)
        return record->op < TRACE_OPS && record->api < TRACE_APIS && record->gpu >= TRACE_NO_GPU;
    return record->size_bytes <= (left - 1) * sizeof *record
               ? 1 + trace_name_records(record->size_bytes)
               : 0;
}
