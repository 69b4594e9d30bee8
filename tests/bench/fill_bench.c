/* How fast one core makes the data of writes, and checks it. */
#include "base/clock.h"
#include "base/pattern.h"

#include <stdio.h>
#include <stdlib.h>

#define TOTAL_BYTES (8 * GIB)

static double gib_per_second(uint64_t start_ns)
{
    return (double)TOTAL_BYTES / (double)GIB / to_seconds(clock_ns() - start_ns);
}

static bool measure(uint32_t block_bytes)
{
    uint8_t *memory = aligned_alloc(PATTERN_BLOCK_BYTES, block_bytes);
    struct pattern_span span = {.stamp.data_seed = 1, .size_bytes = block_bytes};
    uint64_t start_ns = clock_ns();
    for (uint64_t i = 0; i < TOTAL_BYTES / block_bytes; i++) {
        span.file_offset = i * block_bytes;
        span.stamp.write = i;
        pattern_fill_span(memory, &span);
    }
    printf("%-6s made at %.1f GiB/s", format_bytes(block_bytes).text, gib_per_second(start_ns));
    start_ns = clock_ns();
    bool right = true;
    for (uint64_t i = 0; i < TOTAL_BYTES / block_bytes; i++)
        right &= pattern_check(memory, &span, span.file_offset) == PATTERN_NO_CELL;
    printf(", checked at %.1f GiB/s\n", gib_per_second(start_ns));
    free(memory);
    return right;
}

int main(void)
{
    return measure(4 * KIB) && measure(MIB) ? EXIT_SUCCESS : EXIT_FAILURE;
}
