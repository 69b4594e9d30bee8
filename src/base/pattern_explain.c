/* Names what was found in place of the right data. */
#include "base/pattern.h"

#include "base/arith.h"

#include <inttypes.h>

/* A run of one value this long is no accident in random data. */
enum { TELLING_RUN_BYTES = 8, VERSION_AT = 6 };

struct finding {
    const uint8_t *memory;
    const struct pattern_span *span;
    uint64_t cell;
    size_t bad; /* the first wrong byte, in `memory` */
    uint8_t expected;
};

static bool is_read_back(const struct finding *finding)
{
    return finding->span->stamp.data_seed != 0;
}

static void find_wrong_byte(struct finding *finding)
{
    const struct pattern_span *span = finding->span;
    const struct pattern_keys keys = pattern_keys_around(finding->memory, span, finding->cell);
    const size_t first = MAX(finding->cell, span->file_offset) - span->file_offset,
                 end =
                     MIN(finding->cell + PATTERN_CELL_BYTES - span->file_offset, span->size_bytes);
    for (size_t at = end; at-- > first;) {
        const uint64_t offset = span->file_offset + at;
        const uint8_t found = finding->memory[at],
                      expected = pattern_keyed_byte(span->pattern, keys, offset);
        const bool is_version = span->pattern.kind == PATTERN_VERIFIABLE &&
                                offset % PATTERN_BLOCK_BYTES == VERSION_AT &&
                                (found == 1 || found == 2);
        if (at == end - 1 || (found != expected && !is_version))
            finding->bad = at, finding->expected = expected;
    }
}

static void begin(struct error *error, uint64_t offset, const char *word)
{
    fail_as(ERROR_WRONG_DATA, error, STATUS_FAILED, "wrong data at offset %" PRIu64 ": %s", offset,
            word);
}

/* Whether the bytes from the wrong one on are all `value`, for long enough to tell. */
static bool is_run_of(const struct finding *finding, uint8_t value)
{
    const size_t size_bytes = finding->span->size_bytes;
    const size_t start =
        size_bytes < TELLING_RUN_BYTES ? 0 : MIN(finding->bad, size_bytes - TELLING_RUN_BYTES);
    /* A header has zeros of its own, so the run must reach past one. */
    const size_t end = MIN(size_bytes, finding->bad + PATTERN_HEADER_BYTES);
    for (size_t at = start; at < end; at++)
        if (finding->memory[at] != value)
            return false;
    return true;
}

static void name_write(struct error *error, const struct finding *finding, struct pattern_keys keys)
{
    const struct stamp stamp = pattern_stamp_of(keys);
    if (keys.even == keys.odd) {
        error_append(error, "a layout, or data format 1");
        return;
    }
    error_append(error, "write %" PRIu64 " of worker %" PRIu32 " in ", stamp_serial(stamp),
                 stamp_writer(stamp));
    if (stamp.data_seed == finding->span->stamp.data_seed)
        error_append(error, "this run");
    else
        error_append(error, "the run with data seed %" PRIu64, stamp.data_seed);
}

static void end_stale(struct error *error, const struct finding *finding)
{
    error_append(error, is_read_back(finding)
                            ? "; this run's write over it was lost"
                            : "; most of the file is from another write of it, so a write was "
                              "lost, or the last one was cut short");
}

/* Looks for valid data of this very offset, by another write. */
static bool explain_stale(const struct finding *finding, struct error *error)
{
    const struct pattern_span *span = finding->span;
    const uint64_t cell = pattern_span_has_cell(span, finding->cell)
                              ? finding->cell
                              : finding->cell + PATTERN_CELL_BYTES;
    if (span->pattern.kind != PATTERN_VERIFIABLE || pattern_in_header(cell) ||
        !pattern_span_has_cell(span, cell))
        return false;
    const struct pattern_keys keys = pattern_cell_keys(span, finding->memory, cell);
    const bool is_of_file =
        pattern_keys_pass(&(struct pattern_span){.pattern = span->pattern}, keys);
    const bool goes_on =
        pattern_span_has_cell(span, cell + PATTERN_CELL_BYTES) &&
        !pattern_in_header(cell + PATTERN_CELL_BYTES) &&
        pattern_cell_matches(span, finding->memory, cell + PATTERN_CELL_BYTES, keys);
    /* Plain data that has moved goes on too, under another key. */
    if (pattern_keys_pass(span, keys) || !(is_of_file || (goes_on && keys.even != keys.odd)))
        return false;
    const uint64_t header = finding->cell - PATTERN_HEADER_BYTES; /* the same in every write */
    begin(error, MAX(header % PATTERN_BLOCK_BYTES ? finding->cell : header, span->file_offset),
          "stale: it is from ");
    name_write(error, finding, keys);
    end_stale(error, finding);
    return true;
}

/* Looks for two whole plain words that follow each other elsewhere in the same file. */
static bool explain_shift(const struct finding *finding, struct error *error)
{
    static const uint64_t GOLDEN_RATIO_INVERSE = UINT64_C(0xf1de83e19937733d);
    const struct pattern_span *span = finding->span;
    const size_t bad = finding->bad;
    for (size_t at = bad; at + 16 <= span->size_bytes && at < bad + 2 * PATTERN_HEADER_BYTES;
         at++) {
        const uint64_t index = (unmix64(pattern_load_word(finding->memory + at)) -
                                pattern_plain_keys(span->pattern).even) *
                               GOLDEN_RATIO_INVERSE;
        if (index >> 58 ||
            pattern_load_word(finding->memory + at + 8) != pattern_word(span->pattern, index + 1))
            continue;
        if (index * 8 == span->file_offset + at)
            return false;
        begin(error, span->file_offset + bad, "misplaced");
        error_append(error, ": this data belongs at offset %" PRIu64, index * 8 - (at - bad));
        return true;
    }
    return false;
}

/* Looks for a whole block with another header. */
static bool explain_block(const struct finding *finding, struct error *error)
{
    const struct pattern_span *span = finding->span;
    const uint64_t offset = finding->cell - finding->cell % PATTERN_BLOCK_BYTES;
    if (!pattern_in_header(finding->cell) || offset < span->file_offset)
        return false;
    const uint8_t *block = finding->memory + (offset - span->file_offset);
    struct pattern_span other = {
        .size_bytes =
            (uint32_t)MIN(span->file_offset + span->size_bytes - offset, 2 * PATTERN_HEADER_BYTES)};
    if (!pattern_read_header(block, other.size_bytes, &other.pattern, &other.file_offset))
        return false;
    if (other.pattern.kind == PATTERN_FILLER) {
        begin(error, offset, is_read_back(finding) ? "stale" : "misplaced");
        error_append(error, ": it is from a write with --fill once");
        return true;
    }
    const uint64_t body = other.file_offset + PATTERN_HEADER_BYTES;
    if (other.file_offset % PATTERN_BLOCK_BYTES || !pattern_span_has_cell(&other, body) ||
        pattern_check(block, &other, other.file_offset) != PATTERN_NO_CELL)
        return false;
    const struct pattern_keys keys = pattern_cell_keys(&other, block, body);
    const bool same_seed = other.pattern.seed == span->pattern.seed;
    const bool stale = !same_seed && (other.file_offset == offset || is_read_back(finding));
    begin(error, offset, stale ? "stale: it is from " : "misplaced: this data belongs ");
    if (stale) {
        name_write(error, finding, keys);
        error_append(error, " (file seed %" PRIu64 ")", other.pattern.seed);
        end_stale(error, finding);
        return true;
    }
    error_append(error, "at offset %" PRIu64, other.file_offset);
    if (!same_seed || other.pattern.file != span->pattern.file)
        error_append(error, " of another file (seed %" PRIu64 ", number %" PRIu32 ")",
                     other.pattern.seed, other.pattern.file);
    return true;
}

static bool explain_run(const struct finding *finding, struct error *error)
{
    const char *text =
        is_run_of(finding, PATTERN_POISON_BYTE)
            ? "missing: the read completed, but left the buffer as it was"
        : is_run_of(finding, 0)
            ? (is_read_back(finding) ? "stale: zeros, as in a range that was never written"
                                     : "zeros, as in a range that was never written")
        : is_run_of(finding, 'A') && !is_read_back(finding)
            ? "the letter A, which gdsio writes without -V and in its batch modes"
            : NULL;
    if (text)
        begin(error, finding->span->file_offset + finding->bad, text);
    if (text && is_read_back(finding) && finding->memory[finding->bad] == 0)
        end_stale(error, finding);
    return text != NULL;
}

/* Where a write has just gone and none of its next cells is valid, it did not arrive. */
static bool explain_foreign(const struct finding *finding, struct error *error)
{
    const struct pattern_span *span = finding->span;
    const uint64_t end =
        MIN(finding->cell + PATTERN_CONTEXT_BYTES, span->file_offset + span->size_bytes);
    if (!is_read_back(finding) || end - finding->cell < PATTERN_STAMPED_FROM_BYTES)
        return false;
    for (uint64_t cell = finding->cell; cell < end; cell += PATTERN_CELL_BYTES)
        if (pattern_span_has_cell(span, cell) && pattern_cell_passes(span, finding->memory, cell))
            return false;
    begin(error, span->file_offset + finding->bad, "stale: it is from no write that gpuio knows");
    end_stale(error, finding);
    return true;
}

void pattern_explain(const uint8_t *memory, const struct pattern_span *span, uint64_t cell,
                     struct error *error)
{
    struct finding finding = {.memory = memory, .span = span, .cell = cell};
    find_wrong_byte(&finding);
    if (explain_stale(&finding, error) || explain_run(&finding, error) ||
        explain_block(&finding, error) || explain_shift(&finding, error) ||
        explain_foreign(&finding, error))
        return;
    begin(error, span->file_offset + finding.bad, "corrupt");
    error_append(error, ": found 0x%02x, expected 0x%02x", memory[finding.bad], finding.expected);
}
