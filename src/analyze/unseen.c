#include "analyze/unseen.h"

#include "base/json.h"
#include "base/text.h"

#include <stdlib.h>

#define LEAST_FILE_BYTES MIB
enum { MOST_USED_PERCENT = 1, LEAST_SHARE_PERCENT = 10 };

static bool is_shared_memory(const char *path)
{
    return starts_with(path, "/dev/shm/") || starts_with(path, "/memfd:");
}

json_t *unseen_note(const struct analysis *analysis)
{
    const uint64_t *sizes = analysis->file_sizes_bytes;
    size_t count = 0, largest = 0;
    double bytes = 0;
    for (size_t i = 0; analysis->whole && i < analysis->trace->file_count; i++) {
        const uint64_t used_bytes = profile_bytes(&analysis->profiles[GROUP_FILES][i]);
        if (sizes[i] < LEAST_FILE_BYTES || used_bytes >= sizes[i] / 100 * MOST_USED_PERCENT ||
            is_shared_memory(analysis->trace->files[i]))
            continue;
        if (!count++ || sizes[i] > sizes[largest])
            largest = i;
        bytes += (double)sizes[i];
    }
    if (!count || bytes * 100 < (double)profile_bytes(&analysis->total) * LEAST_SHARE_PERCENT)
        return NULL;
    char others[48] = "";
    if (count > 1)
        snprintf(others, sizeof others, " and %zu more", count - 1);
    char *text = xasprintf("the program opened %s%s (%s), and under %d%% of that was seen to be "
                           "read or written: any IO by mmap, io_uring, AIO or stdio is missing",
                           analysis->trace->files[largest], others, format_bytes(bytes).text,
                           MOST_USED_PERCENT);
    json_t *note = json_text(text);
    free(text);
    return note;
}
