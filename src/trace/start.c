/* Beginning a trace. The ranks of a job do so at the same time, with no lock and no message. */
#include "base/file.h"
#include "base/text.h"
#include "trace/part.h"
#include "trace/place.h"
#include "trace/writer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Between these looks another rank may make the file, or remove an earlier trace's. */
static bool check_replaceable(const char *path, struct error *error)
{
    struct stat status;
    struct trace_header header;
    if (stat(path, &status) != 0 || (S_ISREG(status.st_mode) && status.st_size == 0) ||
        trace_header_read(path, &header) || stat(path, &status) != 0)
        return true;
    return fail(error, STATUS_USAGE,
                "%s exists and is not a trace, so it is not replaced; give the trace another name",
                path);
}

bool trace_check(const char *path, struct error *error)
{
    if (output_is_stream(path))
        return fail(error, STATUS_USAGE, "a trace needs a regular file, which %s is not", path);
    if (!output_check(path, error) || !check_replaceable(path, error))
        return false;
    char *real_path = file_real_path(path);
    glob_t parts;
    trace_list_parts(real_path, &parts);
    bool ok = true;
    for (size_t i = 0; ok && i < parts.gl_pathc; i++)
        ok = check_replaceable(parts.gl_pathv[i], error);
    globfree(&parts);
    free(real_path);
    return ok;
}

static uint64_t hash_job(uint32_t rank_count)
{
    static const char *const variables[] = {
        "PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports", "PMI_KVSNAME", "SLURM_JOB_ID"};
    uint64_t hash = trace_hash(0, &rank_count, sizeof rank_count);
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value)
            hash = trace_hash(hash, value, strlen(value));
    }
    return hash | 1;
}

/* A rank joins its job's trace, unless it is in it already: then the job is tracing again, or the
 * launcher gives jobs no name, and every rank derives the same next session. */
static uint64_t agree_on_session(const char *path, const char *own_path, uint64_t job)
{
    struct trace_header head, own;
    const uint64_t session = trace_header_read(path, &head) && head.job == job ? head.session : job;
    const bool joined = trace_header_read(own_path, &own) && own.session == session;
    return joined ? trace_hash(session, &job, sizeof job) : session;
}

static void describe_command(struct trace_header *header, const char *const *words)
{
    FILE *out = fmemopen(header->command, sizeof header->command - 1, "w");
    if (!out)
        return;
    for (size_t i = 0; words && words[i]; i++) {
        if (i)
            fputc(' ', out);
        shell_quote(out, words[i]);
    }
    fclose(out);
}

/* By a new file, since processes of the earlier trace may still have the old one mapped. It is
 * named by the rank too: on different hosts, ranks may have the same PID. */
static bool put_header(const char *path, const struct trace_header *header, int32_t rank,
                       struct error *error)
{
    char *temporary_path = xasprintf("%s.%d.%d.tmp", path, getpid(), rank + 1);
    FILE *out = fopen(temporary_path, "wxe");
    bool ok = out;
    if (out) {
        ok = fwrite(header, sizeof *header, 1, out) == 1;
        ok = fclose(out) == 0 && ok && rename(temporary_path, path) == 0;
    }
    if (!ok)
        error_set(error, STATUS_USAGE, "cannot write %s: %s", path, strerror(errno));
    if (!ok && out)
        unlink(temporary_path);
    free(temporary_path);
    return ok;
}

/* The file of a rank of this job is left to that rank, which may be replacing it just now. */
static void remove_earlier_parts(const char *path, const struct trace_header *own)
{
    glob_t parts;
    trace_list_parts(path, &parts);
    for (size_t i = 0; i < parts.gl_pathc; i++) {
        struct trace_header header;
        if (trace_header_read(parts.gl_pathv[i], &header) && header.session != own->session &&
            (uint32_t)header.rank >= own->rank_count &&
            header.suffix_bytes == strlen(parts.gl_pathv[i]) - strlen(path))
            unlink(parts.gl_pathv[i]);
    }
    globfree(&parts);
}

/* The trace's own file then holds no record: it names the session. */
static bool start_rank(struct trace_ticket *ticket, const char *path, struct trace_header *header,
                       struct error *error)
{
    snprintf(ticket->path, sizeof ticket->path, "%s" TRACE_RANK_SUFFIX "%d", path, header->rank);
    header->job = hash_job(header->rank_count);
    header->session = agree_on_session(path, ticket->path, header->job);
    const int32_t rank = header->rank;
    header->rank = -1;
    if (!put_header(path, header, rank, error))
        return false;
    header->rank = rank;
    header->suffix_bytes = (uint32_t)(strlen(ticket->path) - strlen(path));
    return put_header(ticket->path, header, rank, error);
}

bool trace_start(struct trace_ticket *ticket, const char *path,
                 const struct trace_settings *settings, struct error *error)
{
    if (!trace_check(path, error))
        return false;
    struct trace_header header = {
        .magic = TRACE_MAGIC,
        .version = TRACE_VERSION,
        .limit_bytes = settings->limit_bytes ? settings->limit_bytes : TRACE_DEFAULT_LIMIT_BYTES,
        .filters = settings->filters,
        .slow_ns = settings->slow_ns,
    };
    trace_header_localize(&header);
    describe_command(&header, settings->command);
    char *real_path = file_real_path(path);
    bool ok;
    if (header.rank >= 0) {
        ok = start_rank(ticket, real_path, &header, error);
    } else {
        snprintf(ticket->path, sizeof ticket->path, "%s", real_path);
        header.session = trace_hash((uint64_t)getpid(), &header, sizeof header);
        ok = put_header(real_path, &header, header.rank, error);
    }
    if (ok && header.rank <= 0)
        remove_earlier_parts(real_path, &header);
    ticket->session = header.session;
    free(real_path);
    return ok;
}
