/*
 * The one definition of the data that gpuio writes, compiled for both the CPU and the GPU.
 * This is a stored format (docs/data-format.md): a change needs a new version byte in the magic,
 * and the old versions must go on verifying.
 *
 * After its header, each 4 KiB block is a row of 16-byte cells. A cell is plain, a function of the
 * file and the offset alone, or stamped: it also encodes which write made it. Each cell can be
 * checked by itself, so a file may hold the cells of many writes.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define PATTERN_FUNCTION static __device__ __forceinline__
#else
#define PATTERN_FUNCTION static inline
#endif

enum {
    PATTERN_BLOCK_BYTES = 4096,
    PATTERN_HEADER_BYTES = 32,
    PATTERN_CELL_BYTES = 16,
    PATTERN_STAMPED_FROM_BYTES = 64, /* a shorter write is plain */
    PATTERN_POISON_BYTE = 0xdb,
};

/* On disk: 0x89 "GPUIO", the version, and a letter for the kind. */
#define PATTERN_MAGIC_PLAIN UINT64_C(0x56014f4955504789)   /* 1, 'V' */
#define PATTERN_MAGIC_STAMPED UINT64_C(0x56024f4955504789) /* 2, 'V' */
#define PATTERN_MAGIC_FILLER UINT64_C(0x46014f4955504789)  /* 1, 'F' */

enum pattern_kind {
    PATTERN_VERIFIABLE,
    PATTERN_FILLER,      /* random bytes that say nothing of where they lie */
    PATTERN_GDSIO,       /* the records of `gdsio -V`; `file` is the writing thread's number */
    PATTERN_GDSIO_BATCH, /* what its batch modes write, even with -V: the letter A */
};

/* What a file's headers name. Only a write of the whole file changes it. */
struct pattern {
    uint64_t seed;
    uint32_t file;
    enum pattern_kind kind;
};

enum { STAMP_SEED_BITS = 40, STAMP_CHECK_BITS = 24, STAMP_SERIAL_BITS = 48, STAMP_WRITERS = 32768 };

/* Identifies one write among all that any command makes. */
struct stamp {
    uint64_t data_seed; /* of the run; 0 for no stamp */
    uint64_t write;     /* from the top: the seam bit, the worker, and its serial number */
};

/* Set by a job whose writes may end inside a stamped cell, which then fails its own check. */
#define STAMP_SEAM_BIT (UINT64_C(1) << 63)

PATTERN_FUNCTION uint64_t stamp_serial(struct stamp stamp)
{
    return stamp.write % (UINT64_C(1) << STAMP_SERIAL_BITS);
}

PATTERN_FUNCTION uint32_t stamp_writer(struct stamp stamp)
{
    return (uint32_t)(stamp.write >> STAMP_SERIAL_BITS) % STAMP_WRITERS;
}

/*
 * A piece of a buffer, and the piece of a file that it stands for.
 *
 * To fill, `stamp` is the write's. To check without a stamp, any write's cells pass. With one, only
 * that run's pass: the same worker's from that serial number on, and others' from `floor` on.
 */
struct pattern_span {
    uint64_t buffer_offset, file_offset;
    struct pattern pattern;
    struct stamp stamp;
    uint64_t floor;
    uint32_t size_bytes;
    bool plain_passes; /* even with a stamp, since the run makes writes too short to have one */
};

/* The finaliser of SplitMix64 (Steele, Lea and Flood, 2014). */
#define MIX_FIRST_FACTOR UINT64_C(0xbf58476d1ce4e5b9)
#define MIX_SECOND_FACTOR UINT64_C(0x94d049bb133111eb)

PATTERN_FUNCTION uint64_t mix64(uint64_t value)
{
    value = (value ^ value >> 30) * MIX_FIRST_FACTOR;
    value = (value ^ value >> 27) * MIX_SECOND_FACTOR;
    return value ^ value >> 31;
}

PATTERN_FUNCTION uint64_t unmix64(uint64_t value)
{
    value = (value ^ value >> 31 ^ value >> 62) * UINT64_C(0x319642b2d24d8ec3);
    value = (value ^ value >> 27 ^ value >> 54) * UINT64_C(0x96de1b173f119089);
    return value ^ value >> 30 ^ value >> 60;
}

#define GOLDEN_RATIO_64 UINT64_C(0x9e3779b97f4a7c15)

PATTERN_FUNCTION uint64_t hash_pair(uint64_t first, uint64_t second)
{
    return mix64(mix64(first + GOLDEN_RATIO_64) + second);
}

/* Word i is mix64(key + i * GOLDEN_RATIO_64), with one key for even words and one for odd. */
struct pattern_keys {
    uint64_t even, odd;
};

PATTERN_FUNCTION bool pattern_keys_equal(struct pattern_keys first, struct pattern_keys second)
{
    return first.even == second.even && first.odd == second.odd;
}

PATTERN_FUNCTION struct pattern_keys pattern_plain_keys(struct pattern pattern)
{
    const uint64_t key = hash_pair(pattern.seed, pattern.file);
    const struct pattern_keys keys = {key, key};
    return keys;
}

PATTERN_FUNCTION struct pattern_keys pattern_stamped_keys(struct pattern pattern,
                                                          struct stamp stamp)
{
    const uint64_t check =
        mix64(hash_pair(pattern_plain_keys(pattern).even, stamp.data_seed) + stamp.write) >>
        STAMP_SEED_BITS;
    const uint64_t checked_seed = stamp.data_seed << STAMP_CHECK_BITS | check;
    const uint64_t even = stamp.write ^ mix64(checked_seed);
    const struct pattern_keys keys = {even, checked_seed ^ mix64(even)};
    return keys;
}

/* The stamp that would give these keys. It is a real one only if it does give them. */
PATTERN_FUNCTION struct stamp pattern_stamp_of(struct pattern_keys keys)
{
    const uint64_t checked_seed = keys.odd ^ mix64(keys.even);
    const struct stamp stamp = {checked_seed >> STAMP_CHECK_BITS, keys.even ^ mix64(checked_seed)};
    return stamp;
}

PATTERN_FUNCTION bool pattern_in_header(uint64_t offset)
{
    return offset % PATTERN_BLOCK_BYTES < PATTERN_HEADER_BYTES;
}

/* The little-endian word at byte `8 * index` of the file. */
PATTERN_FUNCTION uint64_t pattern_keyed_word(struct pattern pattern, struct pattern_keys keys,
                                             uint64_t index)
{
    if (pattern.kind == PATTERN_GDSIO) /* "GDSCHK", a digit and a zero; then its own offset */
        return index % 2 ? index * 8
                         : UINT64_C(0x4b4843534447) | (uint64_t)((48 + pattern.file) & 0xff) << 48;
    if (pattern.kind == PATTERN_GDSIO_BATCH)
        return UINT64_C(0x4141414141414141);
    const uint64_t in_block = index % (PATTERN_BLOCK_BYTES / 8);
    if (in_block == 0)
        return pattern.kind == PATTERN_FILLER ? PATTERN_MAGIC_FILLER
               : keys.even == keys.odd        ? PATTERN_MAGIC_PLAIN
                                              : PATTERN_MAGIC_STAMPED;
    if (pattern_in_header(index * 8) && pattern.kind == PATTERN_VERIFIABLE)
        return in_block == 1 ? pattern.seed : in_block == 2 ? pattern.file : (index - 3) * 8;
    return mix64((index % 2 ? keys.odd : keys.even) + index * GOLDEN_RATIO_64);
}

PATTERN_FUNCTION uint8_t pattern_keyed_byte(struct pattern pattern, struct pattern_keys keys,
                                            uint64_t offset)
{
    return (uint8_t)(pattern_keyed_word(pattern, keys, offset / 8) >> (offset % 8 * 8));
}

/* Of plain data. */
PATTERN_FUNCTION uint64_t pattern_word(struct pattern pattern, uint64_t index)
{
    return pattern_keyed_word(pattern, pattern_plain_keys(pattern), index);
}

/* `cell` is the file offset of a cell's first byte, here and below. */
PATTERN_FUNCTION bool pattern_span_has_cell(const struct pattern_span *span, uint64_t cell)
{
    return cell >= span->file_offset &&
           cell + PATTERN_CELL_BYTES <= span->file_offset + span->size_bytes;
}

/* The keys of the whole cells that a write makes. */
PATTERN_FUNCTION struct pattern_keys pattern_write_keys(const struct pattern_span *span)
{
    return span->stamp.data_seed && span->size_bytes >= PATTERN_STAMPED_FROM_BYTES
               ? pattern_stamped_keys(span->pattern, span->stamp)
               : pattern_plain_keys(span->pattern);
}

/* A cell that the write covers in part is plain, so that the next write can complete it. */
PATTERN_FUNCTION uint64_t pattern_written_word(const struct pattern_span *span,
                                               struct pattern_keys write_keys, uint64_t index)
{
    return pattern_span_has_cell(span, index / 2 * PATTERN_CELL_BYTES)
               ? pattern_keyed_word(span->pattern, write_keys, index)
               : pattern_word(span->pattern, index);
}

PATTERN_FUNCTION uint8_t pattern_written_byte(const struct pattern_span *span,
                                              struct pattern_keys write_keys, uint64_t offset)
{
    return (uint8_t)(pattern_written_word(span, write_keys, offset / 8) >> (offset % 8 * 8));
}

PATTERN_FUNCTION uint64_t pattern_load_word(const uint8_t *memory)
{
#ifdef __CUDACC__
    if ((uintptr_t)memory % 8 == 0) /* memcpy would go byte by byte */
        return *(const uint64_t *)memory;
#endif
    uint64_t word;
    memcpy(&word, memory, sizeof word);
    return word;
}

/* The keys that made a whole cell. `memory` is the span's first byte, here and below. */
PATTERN_FUNCTION struct pattern_keys pattern_cell_keys(const struct pattern_span *span,
                                                       const uint8_t *memory, uint64_t cell)
{
    const uint8_t *bytes = memory + (cell - span->file_offset);
    const struct pattern_keys keys = {
        unmix64(pattern_load_word(bytes)) - cell / 8 * GOLDEN_RATIO_64,
        unmix64(pattern_load_word(bytes + 8)) - (cell / 8 + 1) * GOLDEN_RATIO_64};
    return keys;
}

PATTERN_FUNCTION bool pattern_keys_pass(const struct pattern_span *span, struct pattern_keys keys)
{
    const struct stamp wanted = span->stamp;
    if (pattern_keys_equal(keys, pattern_plain_keys(span->pattern)))
        return !wanted.data_seed || span->plain_passes;
    const struct stamp found = pattern_stamp_of(keys);
    if (!pattern_keys_equal(keys, pattern_stamped_keys(span->pattern, found)))
        return false;
    const bool own = stamp_writer(found) == stamp_writer(wanted);
    return !wanted.data_seed || (found.data_seed == wanted.data_seed &&
                                 stamp_serial(found) >= (own ? stamp_serial(wanted) : span->floor));
}

/* Whether the span's part of the cell is what those keys make. A header may have either version. */
PATTERN_FUNCTION bool pattern_cell_matches(const struct pattern_span *span, const uint8_t *memory,
                                           uint64_t cell, struct pattern_keys keys)
{
    for (uint64_t offset = cell; offset < cell + PATTERN_CELL_BYTES; offset += 8) {
        const uint64_t word = pattern_keyed_word(span->pattern, keys, offset / 8);
        const uint64_t other = word == PATTERN_MAGIC_PLAIN ? PATTERN_MAGIC_STAMPED : word;
        if (pattern_span_has_cell(span, cell)) {
            const uint64_t found = pattern_load_word(memory + (offset - span->file_offset));
            if (found != word && found != other)
                return false;
            continue;
        }
        for (uint64_t byte = 0; byte < 8; byte++) {
            const uint64_t at = offset + byte - span->file_offset;
            if (at < span->size_bytes && memory[at] != (uint8_t)(word >> 8 * byte) &&
                memory[at] != (uint8_t)(other >> 8 * byte))
                return false;
        }
    }
    return true;
}

/* Whether the span alone shows that its part of the cell is right. A cell at the span's edge must
 * be plain or continue the cell beside it. One that fails may still be a seam between two writes.
 */
PATTERN_FUNCTION bool pattern_cell_passes(const struct pattern_span *span, const uint8_t *memory,
                                          uint64_t cell)
{
    const bool keyed = span->pattern.kind == PATTERN_VERIFIABLE && !pattern_in_header(cell);
    if (keyed && pattern_span_has_cell(span, cell))
        return pattern_keys_pass(span, pattern_cell_keys(span, memory, cell));
    if (pattern_cell_matches(span, memory, cell, pattern_plain_keys(span->pattern)))
        return true;
    const uint64_t beside =
        cell < span->file_offset ? cell + PATTERN_CELL_BYTES : cell - PATTERN_CELL_BYTES;
    return keyed && pattern_span_has_cell(span, beside) &&
           pattern_cell_matches(span, memory, cell, pattern_cell_keys(span, memory, beside));
}
