#include "base/alloc.h"
#include "base/pattern.h"
#include "base/permutation.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

enum { BLOCK = PATTERN_BLOCK_BYTES, SIZE = 3 * BLOCK, DATA_SEED = 4242 };

static const struct pattern ours = {.seed = 9, .file = 3};
static const struct pattern_span whole = {.pattern = {.seed = 9, .file = 3}, .size_bytes = SIZE};
static uint8_t data[SIZE];

static void fill(void)
{
    pattern_fill(data, SIZE, ours, 0);
}

static struct pattern_span write_of(uint64_t offset, uint64_t size_bytes, uint64_t write)
{
    return (struct pattern_span){.file_offset = offset,
                                 .pattern = ours,
                                 .stamp = {DATA_SEED, write},
                                 .size_bytes = (uint32_t)size_bytes};
}

static void put(struct pattern_span span)
{
    pattern_fill_span(data + span.file_offset, &span);
}

/* The first cell that neither passes nor is a seam. */
static uint64_t first_wrong(struct pattern_span span)
{
    const uint8_t *memory = data + span.file_offset;
    uint64_t cell = pattern_check(memory, &span, span.file_offset);
    while (cell != PATTERN_NO_CELL && pattern_is_seam(memory, &span, cell))
        cell = pattern_check(memory, &span, cell + PATTERN_CELL_BYTES);
    return cell;
}

static void assert_explained(struct pattern_span span, const char *expected)
{
    struct error error;
    const uint64_t cell = first_wrong(span);
    cr_assert_neq(cell, PATTERN_NO_CELL, "nothing was found for '%s'", expected);
    pattern_explain(data + span.file_offset, &span, cell, &error);
    cr_assert(strstr(error.text, expected), "'%s' lacks '%s'", error.text, expected);
}

TestSuite(pattern, .init = fill);

/* Files on users' disks hold these bytes. They are from tests/e2e/pattern.py. */
Test(pattern, the_stored_format_is_pinned)
{
    static const struct {
        struct pattern pattern;
        uint64_t offset, word;
    } known[] = {
        {{.seed = 1}, 32, 0xd13756f65520a1ec},
        {{.seed = 1}, 4088, 0x251a086f2fac7c05},
        {{.seed = 1}, 4128, 0x17da2f918789a168},
        {{.seed = 9, .file = 3}, 32, 0xd082e317c1f5236e},
        {{.seed = INT64_MAX, .file = UINT32_MAX}, (UINT64_C(1) << 40) + 4088, 0x7766acf64a646861},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        cr_assert_eq(pattern_word(known[i].pattern, known[i].offset / 8), known[i].word, "%zu", i);
    cr_assert_arr_eq(data + BLOCK,
                     "\x89GPUIO\x01V\x09\0\0\0\0\0\0\0\x03\0\0\0\0\0\0\0\0\x10\0\0\0\0\0\0", 32);
    put(write_of(0, SIZE, UINT64_C(5) << STAMP_SERIAL_BITS | 77));
    cr_assert_arr_eq(data, "\x89GPUIO\x02V", 8);
    cr_assert_eq(pattern_load_word(data + 4128), 0xf469d25ec68f7d38);
    cr_assert_eq(pattern_load_word(data + 4136), 0xa9de575f4394eed5);
    pattern_fill(data, 16, (struct pattern){.file = 2, .kind = PATTERN_GDSIO}, 256);
    cr_assert_arr_eq(data, "GDSCHK2\0\x08\x01\0\0\0\0\0\0", 16);
}

Test(pattern, any_plain_piece_is_made_and_checked_alone_and_its_first_wrong_byte_found)
{
    for (uint64_t offset = BLOCK - 9; offset < BLOCK + 9; offset++) {
        for (uint32_t size = 0; size < 80; size++) {
            uint8_t piece[80] = {0};
            const struct pattern_span span = {
                .file_offset = offset, .pattern = ours, .size_bytes = size};
            pattern_fill(piece, size, ours, offset);
            cr_assert(memcmp(piece, data + offset, size) == 0 && piece[size] == 0);
            cr_assert_eq(pattern_check(piece, &span, offset), PATTERN_NO_CELL);
            for (size_t bad = size; bad-- > 0;) {
                piece[bad] ^= 0x10;
                if (pattern_check(piece, &span, offset) / PATTERN_CELL_BYTES !=
                    (offset + bad) / PATTERN_CELL_BYTES)
                    cr_assert_fail("byte %zu of %u at offset %ju", bad, size, (uintmax_t)offset);
            }
        }
    }
}

Test(pattern, the_vector_code_writes_what_the_definition_says)
{
    for (uint64_t offset = 0; offset < 40; offset += 3) {
        const struct pattern_span span = write_of(offset, 2 * BLOCK + 5 * offset, offset);
        put(span);
        const struct pattern_keys keys = pattern_write_keys(&span);
        for (uint64_t at = offset; at < offset + span.size_bytes; at++)
            if (data[at] != pattern_written_byte(&span, keys, at))
                cr_assert_fail("byte %ju of the write at %ju", (uintmax_t)at, (uintmax_t)offset);
        cr_assert_eq(first_wrong(span), PATTERN_NO_CELL);
    }
}

Test(pattern, a_header_tells_the_pattern_and_a_later_version_is_still_ours)
{
    struct pattern read;
    uint64_t offset = 0;
    put(write_of(BLOCK, BLOCK, 0));
    for (uint64_t at = 0; at <= BLOCK; at += BLOCK) {
        cr_assert(pattern_read_header(data + at, 32, &read, &offset));
        cr_assert(read.seed == 9 && read.file == 3 && read.kind == ours.kind && offset == at);
    }
    cr_assert_not(pattern_read_header(data, 31, &read, &offset));
    data[6] = 3;
    cr_assert(pattern_has_magic(data, SIZE) && !pattern_read_header(data, SIZE, &read, &offset));
    cr_assert_not(pattern_has_magic(data + 8, BLOCK));
}

Test(pattern, zeros_and_poison_are_named)
{
    memset(data + 5000, 0, 512);
    assert_explained(whole, "offset 5000: zeros");
    memset(data + BLOCK, PATTERN_POISON_BYTE, BLOCK);
    assert_explained(whole, "offset 4096: missing");
}

Test(pattern, misplaced_data_is_named_with_its_origin)
{
    memcpy(data + 5000, data + 1003, 512);
    assert_explained(whole, "offset 5000: misplaced: this data belongs at offset 1003");
    pattern_fill(data + BLOCK, BLOCK, (struct pattern){.seed = 9, .file = 4}, BLOCK);
    assert_explained(whole, "offset 4096 of another file (seed 9, number 4)");
    pattern_fill(data + BLOCK, BLOCK, (struct pattern){.kind = PATTERN_FILLER}, 0);
    assert_explained(whole, "--fill once");
    put(write_of(0, SIZE, 1));
    memcpy(data + BLOCK, data + 2 * BLOCK, BLOCK);
    assert_explained(whole, "offset 4096: misplaced: this data belongs at offset 8192");
}

Test(pattern, every_flipped_bit_is_corrupt_at_its_offset)
{
    for (int stamped = 0; stamped <= 1; stamped++) {
        for (uint64_t at = 0; stamped && at < SIZE; at += BLOCK)
            put(write_of(at, BLOCK, at));
        for (size_t at = 0; at < SIZE; at++) {
            char expected[64];
            snprintf(expected, sizeof expected, "offset %zu: corrupt", at);
            data[at] ^= (uint8_t)(1U << at % 8);
            assert_explained(whole, expected);
            data[at] ^= (uint8_t)(1U << at % 8);
        }
    }
}

Test(pattern, a_lost_write_is_stale_whatever_was_there)
{
    const struct pattern_span lost = write_of(BLOCK, BLOCK, 50);
    assert_explained(lost, "offset 4096: stale: it is from a layout");
    put(write_of(BLOCK, BLOCK, 49));
    assert_explained(lost, "offset 4096: stale: it is from write 49 of worker 0 in this run");
    struct pattern_span earlier = write_of(BLOCK, BLOCK, UINT64_C(2) << STAMP_SERIAL_BITS | 99);
    earlier.stamp.data_seed = 7;
    put(earlier);
    assert_explained(lost, "stale: it is from write 99 of worker 2 in the run with data seed 7");
    earlier.pattern.seed = 7;
    put(earlier);
    assert_explained(lost, "offset 4096: stale: it is from write 99 of worker 2 in the run with");
    assert_explained(write_of(BLOCK + 512, 512, 50), "offset 4608: stale: it is from write 99");
    memset(data + BLOCK, 'u', BLOCK);
    assert_explained(lost, "offset 4096: stale: it is from no write");
    memset(data + BLOCK, 0, BLOCK);
    assert_explained(lost, "offset 4096: stale: zeros");
}

Test(pattern, a_read_back_takes_later_writes_of_the_run_from_the_floor_on)
{
    struct pattern_span wanted = write_of(BLOCK, BLOCK, 50);
    wanted.floor = 40;
    put(write_of(BLOCK, BLOCK, 51));
    cr_expect_eq(first_wrong(wanted), PATTERN_NO_CELL);
    put(write_of(BLOCK, BLOCK, UINT64_C(1) << STAMP_SERIAL_BITS | 40));
    cr_expect_eq(first_wrong(wanted), PATTERN_NO_CELL);
    put(write_of(BLOCK, BLOCK, UINT64_C(1) << STAMP_SERIAL_BITS | 39));
    assert_explained(wanted, "stale: it is from write 39 of worker 1");
}

Test(pattern, a_block_from_before_the_last_whole_write_is_stale_in_a_later_check)
{
    struct pattern_span earlier = write_of(BLOCK, BLOCK, 1);
    earlier.pattern.seed = earlier.stamp.data_seed = 8;
    put(earlier);
    assert_explained(
        whole, "offset 4096: stale: it is from write 1 of worker 0 in the run with data seed 8");
}

Test(pattern, any_mix_of_unaligned_writes_verifies_later)
{
    uint64_t draws = 1;
    for (uint64_t serial = 0; serial < 20000; serial++) {
        const uint64_t size_bytes = 200 + random_next(&draws) % 3000;
        put(write_of(random_next(&draws) % (SIZE - size_bytes), size_bytes,
                     STAMP_SEAM_BIT | serial));
        if (first_wrong(whole) != PATTERN_NO_CELL)
            cr_assert_fail("after write %ju", (uintmax_t)serial);
    }
}

Test(pattern, a_short_write_into_stamped_data_verifies_later)
{
    for (uint64_t offset = BLOCK + 100; offset < BLOCK + 116; offset++) {
        for (uint64_t size_bytes = 8; size_bytes < PATTERN_STAMPED_FROM_BYTES; size_bytes++) {
            put(write_of(0, SIZE, 1));
            put(write_of(offset, size_bytes, 2));
            if (first_wrong(whole) != PATTERN_NO_CELL)
                cr_assert_fail("%ju bytes at %ju", (uintmax_t)size_bytes, (uintmax_t)offset);
        }
    }
}
