#include "trace/place.h"

#include "base/clock.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void find_rank(struct trace_header *header)
{
    static const struct {
        const char *rank, *count;
    } launchers[] = {
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
        {"PMI_RANK", "PMI_SIZE"},
        {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    };
    header->rank = -1;
    header->rank_count = 0;
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        const char *rank_text = getenv(launchers[i].rank), *count_text = getenv(launchers[i].count);
        if (!rank_text || !count_text)
            continue;
        const long rank = strtol(rank_text, NULL, 10), count = strtol(count_text, NULL, 10);
        if (count > 1 && count <= INT32_MAX && rank >= 0 && rank < count) {
            header->rank = (int32_t)rank;
            header->rank_count = (uint32_t)count;
        }
        return;
    }
}

void trace_header_localize(struct trace_header *header)
{
    memset(header->host, 0, sizeof header->host);
    gethostname(header->host, sizeof header->host - 1);
    find_rank(header);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    header->monotonic_ns = clock_ns();
    header->realtime_ns = timespec_ns(now);
    header->process_count = header->name_count = 0;
    header->stop_errno = 0;
    header->end_bytes = TRACE_BLOCK_BYTES;
    memset(header->tallies, 0, sizeof header->tallies);
}
