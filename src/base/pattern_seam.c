/* Judges a cell that more than one write has bytes in, by the cells around it. */
#include "base/pattern.h"

#include "base/alloc.h"

/* Fewer plain bytes than this, inside one write's data, could be damage that happens to match. */
enum { TELLING_PLAIN_BYTES = 4 };

struct neighbour {
    struct pattern_keys keys; /* plain if none was found */
    bool adjoins, passes, leaves_seams;
};

/* The nearest cell, on the side that `step_bytes` points to, that some write made whole. */
static struct neighbour find_neighbour(const uint8_t *memory, const struct pattern_span *span,
                                       uint64_t cell, int64_t step_bytes)
{
    const struct pattern_keys plain = pattern_plain_keys(span->pattern);
    const struct pattern_span any_write = {.pattern = span->pattern};
    for (int i = 0; i < PATTERN_CONTEXT_BYTES / PATTERN_CELL_BYTES; i++) {
        if (step_bytes < 0 && cell == 0)
            break;
        cell += (uint64_t)step_bytes;
        if (!pattern_span_has_cell(span, cell))
            break;
        const struct pattern_keys keys = pattern_cell_keys(span, memory, cell);
        if (pattern_keys_pass(&any_write, keys))
            return (struct neighbour){keys, i == 0, pattern_keys_pass(span, keys),
                                      !pattern_keys_equal(keys, plain) &&
                                          pattern_stamp_of(keys).write & STAMP_SEAM_BIT};
    }
    return (struct neighbour){.keys = plain};
}

/* A bit for each byte of the cell that is what the keys make, or that lies outside the span. */
static uint32_t matching_bytes(const uint8_t *memory, const struct pattern_span *span,
                               uint64_t cell, struct pattern_keys keys)
{
    uint32_t bits = 0;
    for (uint32_t i = 0; i < PATTERN_CELL_BYTES; i++) {
        const uint64_t at = cell + i - span->file_offset;
        if (at >= span->size_bytes ||
            memory[at] == pattern_keyed_byte(span->pattern, keys, cell + i))
            bits |= 1U << i;
    }
    return bits;
}

/* Whether the cell continues the left one, then is plain, and then begins the right one. */
static bool joins(const uint8_t *memory, const struct pattern_span *span, uint64_t cell,
                  const struct neighbour *left, const struct neighbour *right)
{
    const uint32_t lefts = matching_bytes(memory, span, cell, left->keys),
                   rights = matching_bytes(memory, span, cell, right->keys),
                   plains = matching_bytes(memory, span, cell, pattern_plain_keys(span->pattern));
    uint32_t start = 0, end = PATTERN_CELL_BYTES;
    while (start < end && lefts >> start & 1)
        start++;
    while (end > start && rights >> (end - 1) & 1)
        end--;
    const uint32_t middle = (1U << end) - (1U << start);
    const bool is_lone =
        left->adjoins && right->adjoins && pattern_keys_equal(left->keys, right->keys);
    return (plains & middle) == middle &&
           (!is_lone || __builtin_popcount(plains) >= TELLING_PLAIN_BYTES);
}

bool pattern_is_seam(const uint8_t *memory, const struct pattern_span *span, uint64_t cell)
{
    if (span->pattern.kind != PATTERN_VERIFIABLE || pattern_in_header(cell))
        return false;
    if (pattern_cell_passes(span, memory, cell))
        return true;
    const struct neighbour left = find_neighbour(memory, span, cell, -PATTERN_CELL_BYTES),
                           right = find_neighbour(memory, span, cell, PATTERN_CELL_BYTES);
    /* What a run has just written can only have been cut by its own later writes. */
    if (span->stamp.data_seed &&
        !(span->stamp.write & STAMP_SEAM_BIT && (left.passes || right.passes)))
        return false;
    if (!left.leaves_seams && !right.leaves_seams)
        return joins(memory, span, cell, &left, &right);
    /* Between two writes there may be a few bytes of a third, of which nothing else is left. */
    return !pattern_keys_equal(left.keys, right.keys) ||
           (matching_bytes(memory, span, cell, left.keys) |
            matching_bytes(memory, span, cell, pattern_plain_keys(span->pattern))) == UINT16_MAX;
}

struct pattern_keys pattern_keys_around(const uint8_t *memory, const struct pattern_span *span,
                                        uint64_t cell)
{
    const struct pattern_keys candidates[] = {
        find_neighbour(memory, span, cell, -PATTERN_CELL_BYTES).keys,
        find_neighbour(memory, span, cell, PATTERN_CELL_BYTES).keys,
        pattern_plain_keys(span->pattern), pattern_write_keys(span)};
    struct pattern_keys best = candidates[0];
    for (size_t i = 1; i < COUNT_OF(candidates); i++)
        if (__builtin_popcount(matching_bytes(memory, span, cell, candidates[i])) >
            __builtin_popcount(matching_bytes(memory, span, cell, best)) + 1)
            best = candidates[i];
    return best;
}
