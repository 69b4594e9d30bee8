#include "base/pattern.h"

#include "base/arith.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the pattern's words are little-endian");

enum { MAGIC_NAME_BYTES = 6, VECTOR_BYTES = 32, VECTOR_WORDS = VECTOR_BYTES / 8 };

/* These work on whole cells of a block's body, from word `index` of the file on. Those that
 * return a size return how many bytes they did. */

static void fill_cells(uint8_t *memory, size_t size_bytes, struct pattern_keys keys, uint64_t index)
{
    for (size_t at = 0; at < size_bytes; at += PATTERN_CELL_BYTES, index += 2) {
        const uint64_t cell[] = {mix64(keys.even + index * GOLDEN_RATIO_64),
                                 mix64(keys.odd + (index + 1) * GOLDEN_RATIO_64)};
        memcpy(memory + at, cell, sizeof cell);
    }
}

static size_t match_cells(const uint8_t *memory, size_t size_bytes, struct pattern_keys keys,
                          uint64_t index)
{
    size_t at = 0;
    while (at + PATTERN_CELL_BYTES <= size_bytes &&
           pattern_load_word(memory + at) == mix64(keys.even + index * GOLDEN_RATIO_64) &&
           pattern_load_word(memory + at + 8) == mix64(keys.odd + (index + 1) * GOLDEN_RATIO_64))
        at += PATTERN_CELL_BYTES, index += 2;
    return at;
}

#ifdef __x86_64__
/* Arm's NEON cannot multiply 64-bit lanes, so only x86 has a vector version. The same code is also
 * compiled for AVX-512, which does such a multiplication in one instruction instead of seven. */
#define AVX2 __attribute__((target("avx2")))
#define AVX512 __attribute__((target("avx2,avx512dq,avx512vl"), flatten))
typedef uint64_t vector_t __attribute__((vector_size(VECTOR_BYTES)));

AVX2 static inline vector_t first_states(struct pattern_keys keys, uint64_t index)
{
    return (vector_t){keys.even, keys.odd, keys.even, keys.odd} +
           ((vector_t){0, 1, 2, 3} + index) * GOLDEN_RATIO_64;
}

AVX2 static inline vector_t mix_vector(vector_t value)
{
    value = (value ^ value >> 30) * MIX_FIRST_FACTOR;
    value = (value ^ value >> 27) * MIX_SECOND_FACTOR;
    return value ^ value >> 31;
}

AVX2 static inline size_t fill_vectors(uint8_t *memory, size_t size_bytes, struct pattern_keys keys,
                                       uint64_t index)
{
    size_t at = 0;
    for (vector_t states = first_states(keys, index); at + VECTOR_BYTES <= size_bytes;
         at += VECTOR_BYTES, states += VECTOR_WORDS * GOLDEN_RATIO_64) {
        const vector_t words = mix_vector(states);
        memcpy(memory + at, &words, sizeof words);
    }
    return at;
}

/* All or nothing, which keeps the loop free of branches. */
AVX2 static inline size_t match_vectors(const uint8_t *memory, size_t size_bytes,
                                        struct pattern_keys keys, uint64_t index)
{
    size_t at = 0;
    vector_t wrong = {0};
    for (vector_t states = first_states(keys, index); at + VECTOR_BYTES <= size_bytes;
         at += VECTOR_BYTES, states += VECTOR_WORDS * GOLDEN_RATIO_64) {
        vector_t words;
        memcpy(&words, memory + at, sizeof words);
        wrong |= words ^ mix_vector(states);
    }
    return wrong[0] | wrong[1] | wrong[2] | wrong[3] ? 0 : at;
}

AVX512 static size_t fill_vectors_avx512(uint8_t *memory, size_t size_bytes,
                                         struct pattern_keys keys, uint64_t index)
{
    return fill_vectors(memory, size_bytes, keys, index);
}

AVX512 static size_t match_vectors_avx512(const uint8_t *memory, size_t size_bytes,
                                          struct pattern_keys keys, uint64_t index)
{
    return match_vectors(memory, size_bytes, keys, index);
}

static bool has_avx512(void)
{
    return __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}
#endif

static void fill_body(uint8_t *memory, size_t size_bytes, struct pattern_keys keys, uint64_t index)
{
    size_t at = 0;
#ifdef __x86_64__
    if (has_avx512())
        at = fill_vectors_avx512(memory, size_bytes, keys, index);
    else if (__builtin_cpu_supports("avx2"))
        at = fill_vectors(memory, size_bytes, keys, index);
#endif
    fill_cells(memory + at, size_bytes - at, keys, index + at / 8);
}

static size_t match_body(const uint8_t *memory, size_t size_bytes, struct pattern_keys keys,
                         uint64_t index)
{
    size_t at = 0;
#ifdef __x86_64__
    if (has_avx512())
        at = match_vectors_avx512(memory, size_bytes, keys, index);
    else if (__builtin_cpu_supports("avx2"))
        at = match_vectors(memory, size_bytes, keys, index);
#endif
    return at + match_cells(memory + at, size_bytes - at, keys, index + at / 8);
}

/* The bytes of whole cells from the file offset to the end of its block or of the span; 0 in a
 * header and inside a cell. */
static size_t body_bytes(const struct pattern_span *span, uint64_t offset)
{
    if (span->pattern.kind > PATTERN_FILLER || offset % PATTERN_CELL_BYTES ||
        pattern_in_header(offset) || offset < span->file_offset)
        return 0;
    const uint64_t end =
        MIN(round_up(offset, PATTERN_BLOCK_BYTES), span->file_offset + span->size_bytes);
    return (end - offset) / PATTERN_CELL_BYTES * PATTERN_CELL_BYTES;
}

void pattern_fill_span(uint8_t *memory, const struct pattern_span *span)
{
    const struct pattern_keys keys = pattern_write_keys(span);
    for (size_t at = 0, done_bytes = 0; at < span->size_bytes; at += done_bytes) {
        const uint64_t offset = span->file_offset + at;
        done_bytes = body_bytes(span, offset);
        if (done_bytes) {
            fill_body(memory + at, done_bytes, keys, offset / 8);
        } else if (offset % 8 == 0 && at + 8 <= span->size_bytes) {
            const uint64_t word = pattern_written_word(span, keys, offset / 8);
            done_bytes = sizeof word;
            memcpy(memory + at, &word, sizeof word);
        } else {
            memory[at] = pattern_written_byte(span, keys, offset);
            done_bytes = 1;
        }
    }
}

void pattern_fill(uint8_t *memory, size_t size_bytes, struct pattern pattern, uint64_t file_offset)
{
    pattern_fill_span(memory, &(struct pattern_span){.file_offset = file_offset,
                                                     .pattern = pattern,
                                                     .size_bytes = (uint32_t)size_bytes});
}

uint64_t pattern_check(const uint8_t *memory, const struct pattern_span *span, uint64_t from)
{
    const uint64_t end = span->file_offset + span->size_bytes;
    for (uint64_t cell = from - from % PATTERN_CELL_BYTES; cell < end;) {
        if (!pattern_cell_passes(span, memory, cell))
            return cell;
        /* The cells after it with the same keys pass too. */
        const size_t size_bytes = body_bytes(span, cell);
        cell += size_bytes ? match_body(memory + (cell - span->file_offset), size_bytes,
                                        pattern_cell_keys(span, memory, cell), cell / 8)
                           : PATTERN_CELL_BYTES;
    }
    return PATTERN_NO_CELL;
}

bool pattern_has_magic(const uint8_t *memory, size_t size_bytes)
{
    const uint64_t magic = PATTERN_MAGIC_PLAIN;
    return size_bytes >= MAGIC_NAME_BYTES && memcmp(memory, &magic, MAGIC_NAME_BYTES) == 0;
}

bool pattern_read_header(const uint8_t *memory, size_t size_bytes, struct pattern *pattern,
                         uint64_t *file_offset)
{
    const uint64_t magic = size_bytes >= 8 ? pattern_load_word(memory) : 0;
    if (magic == PATTERN_MAGIC_FILLER) {
        *pattern = (struct pattern){.kind = PATTERN_FILLER};
        return true;
    }
    if (size_bytes < PATTERN_HEADER_BYTES ||
        (magic != PATTERN_MAGIC_PLAIN && magic != PATTERN_MAGIC_STAMPED))
        return false;
    *pattern = (struct pattern){pattern_load_word(memory + 8),
                                (uint32_t)pattern_load_word(memory + 16), PATTERN_VERIFIABLE};
    *file_offset = pattern_load_word(memory + 24);
    return true;
}
