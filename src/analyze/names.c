#include "analyze/names.h"

#include "base/arith.h"
#include "base/text.h"
#include "gpu/gds.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { ERRNO_LIMIT = 4096 };
#define PURE_SHARE 0.95

const char *const op_names[TRACE_OPS] = {"read", "write",    "open",      "close",
                                         "sync", "register", "deregister"};
const char *const api_names[TRACE_APIS] = {"posix", "cufile", "cufile-batch", "cufile-stream",
                                           "engine"};

struct name name_process(const struct analysis *analysis, size_t thread)
{
    const struct trace_thread *own = &analysis->trace->threads[thread];
    char rank[24] = "", pid[24] = "";
    if (own->rank >= 0)
        snprintf(rank, sizeof rank, " rank %" PRId32, own->rank);
    if (own->pid)
        snprintf(pid, sizeof pid, " pid %" PRIu32, own->pid);
    struct name whole, name;
    snprintf(whole.text, sizeof whole.text, "%.128s%s%s", analysis->host_count > 1 ? own->host : "",
             rank, pid);
    snprintf(name.text, sizeof name.text, "%s", trim(whole.text));
    return name;
}

struct name name_error(int64_t result)
{
    const int64_t code = -MAX(result, -INT64_MAX);
    struct name name;
    if (code < ERRNO_LIMIT)
        snprintf(name.text, sizeof name.text, "%s (errno %" PRId64 ")", strerror((int)code), code);
    else if (gds_error_text(code))
        snprintf(name.text, sizeof name.text, "%s (cuFile error %" PRId64 ")", gds_error_text(code),
                 code);
    else
        snprintf(name.text, sizeof name.text, "cuFile error %" PRId64, code);
    return name;
}

const char *name_file(const struct analysis *analysis, const struct trace_event *event)
{
    return event->file == TRACE_NO_FILE ? NULL : analysis->trace->files[event->file];
}

const char *name_kind(const struct profile *profile)
{
    const struct tally *read = &profile->tallies[TRACE_READ];
    const double share = profile_bytes(profile)
                             ? (double)read->bytes / (double)profile_bytes(profile)
                             : (double)(read->ops + read->failed) /
                                   (double)(profile_ops(profile) + profile_failed(profile));
    return share >= PURE_SHARE ? "read" : share <= 1 - PURE_SHARE ? "write" : "mixed";
}
