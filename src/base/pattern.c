#include "base/pattern.h"

#include "base/arith.h"

#include <inttypes.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the pattern's words are little-endian");

enum { MAGIC_NAME_BYTES = 6, HEADER_BYTES = 8 * PATTERN_HEADER_WORDS };
/* A run of one value this long is no accident in random data. */
enum { TELLING_RUN_BYTES = 8 };

static uint64_t load_word(const uint8_t *memory)
{
    uint64_t word;
    memcpy(&word, memory, sizeof word);
    return word;
}

void pattern_fill(uint8_t *memory, size_t size_bytes, struct pattern pattern, uint64_t file_offset)
{
    size_t at = 0;
    for (; at < size_bytes && (file_offset + at) % 8; at++)
        memory[at] = pattern_byte(pattern, file_offset + at);
    for (uint64_t index = (file_offset + at) / 8; at + 8 <= size_bytes; at += 8) {
        const uint64_t word = pattern_word(pattern, index++);
        memcpy(memory + at, &word, sizeof word);
    }
    for (; at < size_bytes; at++)
        memory[at] = pattern_byte(pattern, file_offset + at);
}

size_t pattern_check(const uint8_t *memory, size_t size_bytes, struct pattern pattern,
                     uint64_t file_offset)
{
    size_t at = 0;
    for (; at < size_bytes && (file_offset + at) % 8; at++)
        if (memory[at] != pattern_byte(pattern, file_offset + at))
            return at;
    uint64_t index = (file_offset + at) / 8;
    while (at + 8 <= size_bytes && load_word(memory + at) == pattern_word(pattern, index++))
        at += 8;
    while (at < size_bytes && memory[at] == pattern_byte(pattern, file_offset + at))
        at++;
    return at;
}

bool pattern_has_magic(const uint8_t *memory, size_t size_bytes)
{
    const uint64_t magic = PATTERN_MAGIC_VERIFIABLE;
    return size_bytes >= MAGIC_NAME_BYTES && memcmp(memory, &magic, MAGIC_NAME_BYTES) == 0;
}

bool pattern_read_header(const uint8_t *memory, size_t size_bytes, struct pattern *pattern,
                         uint64_t *file_offset)
{
    if (size_bytes >= 8 && load_word(memory) == PATTERN_MAGIC_FILLER) {
        *pattern = (struct pattern){.kind = PATTERN_FILLER};
        return true;
    }
    if (size_bytes < HEADER_BYTES || load_word(memory) != PATTERN_MAGIC_VERIFIABLE)
        return false;
    *pattern = (struct pattern){load_word(memory + 8), (uint32_t)load_word(memory + 16),
                                PATTERN_VERIFIABLE};
    *file_offset = load_word(memory + 24);
    return true;
}

/* Whether the bytes from `bad` on are all `value`, for long enough to tell. */
static bool is_run_of(const uint8_t *memory, size_t size_bytes, size_t bad, uint8_t value)
{
    const size_t start =
        size_bytes < TELLING_RUN_BYTES ? 0 : MIN(bad, size_bytes - TELLING_RUN_BYTES);
    /* A header has zeros of its own, so the run must reach past one. */
    const size_t end = MIN(size_bytes, bad + HEADER_BYTES);
    for (size_t at = start; at < end; at++)
        if (memory[at] != value)
            return false;
    return true;
}

static uint64_t unshift(uint64_t value, unsigned shift)
{
    return value ^ value >> shift ^ value >> 2 * shift;
}

/* The index at which the pattern has this word: pattern_word, backwards. */
static uint64_t index_of_word(struct pattern pattern, uint64_t word)
{
    word = unshift(word, 31) * UINT64_C(0x319642b2d24d8ec3);
    word = unshift(word, 27) * UINT64_C(0x96de1b173f119089);
    return (unshift(word, 30) - hash_pair(pattern.seed, pattern.file)) *
           UINT64_C(0xf1de83e19937733d);
}

/* Looks for two whole words that follow each other elsewhere in the same file. */
static bool explain_shift(const uint8_t *memory, size_t size_bytes, size_t bad,
                          struct pattern pattern, uint64_t file_offset, struct error *error)
{
    for (size_t at = bad; at + 16 <= size_bytes && at < bad + 2 * HEADER_BYTES; at++) {
        const uint64_t index = index_of_word(pattern, load_word(memory + at));
        if (index >> 58 || load_word(memory + at + 8) != pattern_word(pattern, index + 1))
            continue;
        if (index * 8 == file_offset + at)
            return false;
        error_append(error, "misplaced: this data belongs at offset %" PRIu64,
                     index * 8 - (at - bad));
        return true;
    }
    return false;
}

/* Looks for the whole block of another file, or of another write to this one. */
static bool explain_stranger(const uint8_t *memory, size_t size_bytes, size_t bad,
                             uint64_t file_offset, struct error *error)
{
    const size_t in_block = (file_offset + bad) % PATTERN_BLOCK_BYTES;
    if (in_block >= HEADER_BYTES || in_block > bad)
        return false;
    const uint8_t *block = memory + bad - in_block;
    const size_t length = MIN(size_bytes - (bad - in_block), 2 * HEADER_BYTES);
    struct pattern other;
    uint64_t offset = 0;
    if (!pattern_read_header(block, length, &other, &offset))
        return false;
    if (other.kind == PATTERN_FILLER)
        error_append(error, "misplaced: this block was written later, without --verify");
    else if (length > HEADER_BYTES && pattern_check(block, length, other, offset) == length)
        error_append(error,
                     "misplaced: this block is from another file or an earlier write (seed %" PRIu64
                     ", file %" PRIu32 ", offset %" PRIu64 ")",
                     other.seed, other.file, offset);
    else
        return false;
    return true;
}

void pattern_explain(const uint8_t *memory, size_t size_bytes, size_t bad, struct pattern pattern,
                     uint64_t file_offset, struct error *error)
{
    error_set(error, STATUS_FAILED, "wrong data at offset %" PRIu64 ": ", file_offset + bad);
    if (is_run_of(memory, size_bytes, bad, 0))
        error_append(error, "zeros, as in a range that was never written");
    else if (is_run_of(memory, size_bytes, bad, PATTERN_POISON_BYTE))
        error_append(error, "missing: the read completed, but left the buffer as it was");
    else if (is_run_of(memory, size_bytes, bad, 'A'))
        error_append(error, "the letter A, which gdsio writes without -V and in its batch modes");
    else if (!explain_shift(memory, size_bytes, bad, pattern, file_offset, error) &&
             !explain_stranger(memory, size_bytes, bad, file_offset, error))
        error_append(error, "corrupt: found 0x%02x, expected 0x%02x", memory[bad],
                     pattern_byte(pattern, file_offset + bad));
}
