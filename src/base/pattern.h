/* The pattern in host memory: writing it, checking it, and telling what is there instead. In each
 * function, `memory` is the first byte of the span, whose `buffer_offset` is not used. */
#pragma once

#include "base/error.h"
#include "base/pattern_word.h"

#include <stddef.h>

void pattern_fill_span(uint8_t *memory, const struct pattern_span *span);
/* Plain data. */
void pattern_fill(uint8_t *memory, size_t size_bytes, struct pattern pattern, uint64_t file_offset);

#define PATTERN_NO_CELL UINT64_MAX
/* The first cell from the file offset `from` on that fails pattern_cell_passes, or PATTERN_NO_CELL.
 */
uint64_t pattern_check(const uint8_t *memory, const struct pattern_span *span, uint64_t from);

/* Whether the bytes begin with gpuio's magic, of any version and kind. */
bool pattern_has_magic(const uint8_t *memory, size_t size_bytes);
/* Reads the header of a block; false if it is none that this version knows. */
bool pattern_read_header(const uint8_t *memory, size_t size_bytes, struct pattern *pattern,
                         uint64_t *file_offset);

/* In pattern_seam.c. */

/* How far to each side of a cell the two functions below look. */
enum { PATTERN_CONTEXT_BYTES = 8 * PATTERN_CELL_BYTES };

/* Whether a cell that failed is one that unaligned writes, or a write during the read, have shared.
 * The span should reach PATTERN_CONTEXT_BYTES to each side, where the file does. */
bool pattern_is_seam(const uint8_t *memory, const struct pattern_span *span, uint64_t cell);
/* The keys of the cells around a damaged one, or else those that the span expects. */
struct pattern_keys pattern_keys_around(const uint8_t *memory, const struct pattern_span *span,
                                        uint64_t cell);

/* In pattern_explain.c. */

/* Says what lies in a cell that failed: stale, misplaced or corrupt data, zeros, or the poison that
 * nothing overwrote. */
void pattern_explain(const uint8_t *memory, const struct pattern_span *span, uint64_t cell,
                     struct error *error);
