#include "trace/live.h"

#include "base/clock.h"
#include "trace/part.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A stretch of a file that may yet gain records: an open chunk, one not yet written, or the end. */
struct stretch {
    uint64_t from_bytes, to_bytes;
    uint32_t records_seen;
};

struct followed_part {
    const char *path;
    struct stretch *stretches;
    size_t stretch_count;
    struct trace_losses losses;
};

struct trace_live {
    struct arena arena;
    pid_t pid;
    struct trace_header header;
    struct followed_part *parts;
    size_t part_count;
    struct trace_record *records;
    struct trace_snapshot snapshot;
};

/* A traced process keeps the header of its file mapped. Returns that file's path, to be freed. */
static char *find_mapped_trace(pid_t pid, struct trace_header *header, struct error *error)
{
    char maps_path[32];
    snprintf(maps_path, sizeof maps_path, "/proc/%d/maps", pid);
    FILE *maps = fopen(maps_path, "re");
    if (!maps) {
        error_set(error, STATUS_USAGE, "cannot look into process %d: %s", pid,
                  strerror(errno == ENOENT ? ESRCH : errno));
        return NULL;
    }
    char *line = NULL, *found = NULL;
    size_t capacity = 0;
    while (!found && getline(&line, &capacity, maps) > 0) {
        line[strcspn(line, "\n")] = '\0';
        const char *path = strchr(line, '/');
        if (path && strstr(line, " rw-s 00000000 ") && trace_header_read(path, header) &&
            header->suffix_bytes < strlen(path))
            found = xstrdup(path);
    }
    free(line);
    fclose(maps);
    if (!found)
        error_set(error, STATUS_USAGE, "process %d is not traced; start it with `gpuio trace`",
                  pid);
    return found;
}

struct trace_live *trace_live_open(pid_t pid, struct error *error)
{
    struct trace_header header;
    struct trace_part part;
    char *path = find_mapped_trace(pid, &header, error);
    if (!path || !trace_part_open(&part, path, error)) {
        free(path);
        return NULL;
    }
    close(part.fd);
    struct trace_live *live = xcalloc(1, sizeof *live);
    live->pid = pid;
    memcpy(&live->header, &part.header, sizeof live->header);
    live->records = arena_alloc(&live->arena, 1, TRACE_CHUNK_LIMIT_BYTES);
    live->snapshot.path =
        arena_printf(&live->arena, "%.*s", (int)(strlen(path) - header.suffix_bytes), path);
    live->snapshot.command = live->header.command;
    live->snapshot.filters = header.filters;
    free(path);
    return live;
}

static void count_in_flow(struct trace_flow *flow, const struct trace_record *record)
{
    if (record->result < 0) {
        flow->errors++;
        return;
    }
    flow->ok++;
    if (!record->result)
        return;
    flow->bytes += (uint64_t)record->result;
    flow->sizes[63 - __builtin_clzll((uint64_t)record->result)]++;
    if (record->duration_ns != TRACE_UNTIMED)
        histogram_record(&flow->latency, record->duration_ns, 1);
}

static void count_record(struct trace_live *live, const struct trace_record *record)
{
    struct trace_snapshot *snapshot = &live->snapshot;
    snapshot->by_op[record->op]++;
    if (record->op != TRACE_READ && record->op != TRACE_WRITE)
        return;
    snapshot->by_api[record->api][record->op]++;
    count_in_flow(&snapshot->total[record->op], record);
    if (record->gpu == TRACE_NO_GPU)
        return;
    struct trace_flow **flows = &snapshot->gpus[record->gpu];
    if (!*flows)
        *flows = arena_alloc(&live->arena, 2, sizeof **flows);
    count_in_flow(&(*flows)[record->op], record);
}

/* Returns how many of the chunk's records have now been counted. */
static uint32_t count_chunk(struct trace_live *live, const struct trace_part *part,
                            const struct trace_chunk *chunk, uint32_t seen)
{
    const uint32_t count = trace_part_records(part, chunk, seen, live->records);
    for (uint32_t i = 0, span; i < count; i += span ? span : 1) {
        span = trace_record_span(&live->records[i], count - i);
        if (span && live->records[i].op != TRACE_OP_NAME)
            count_record(live, &live->records[i]);
    }
    return seen + count;
}

static void keep(struct followed_part *followed, struct stretch stretch)
{
    if (stretch.from_bytes >= stretch.to_bytes)
        return;
    followed->stretches =
        xreallocarray(followed->stretches, followed->stretch_count + 1, sizeof stretch);
    followed->stretches[followed->stretch_count++] = stretch;
}

static void scan(struct trace_live *live, struct followed_part *followed,
                 const struct trace_part *part, struct stretch rest)
{
    for (uint64_t at = rest.from_bytes; at < rest.to_bytes && at < part->size_bytes;) {
        struct trace_chunk chunk;
        if (!trace_part_chunk(part, at, &chunk)) {
            at += TRACE_BLOCK_BYTES;
            continue;
        }
        keep(followed, (struct stretch){rest.from_bytes, at, 0});
        const uint32_t seen = count_chunk(live, part, &chunk, rest.records_seen);
        if (!chunk.sealed)
            keep(followed, (struct stretch){at, at + chunk.size_bytes, seen});
        at += chunk.size_bytes;
        rest = (struct stretch){at, rest.to_bytes, 0};
    }
    keep(followed, rest);
}

static struct followed_part *find_part(struct trace_live *live, const char *path)
{
    for (size_t i = 0; i < live->part_count; i++)
        if (strcmp(live->parts[i].path, path) == 0)
            return &live->parts[i];
    struct followed_part *followed = ARENA_PUSH(&live->arena, live->parts, live->part_count);
    followed->path = arena_printf(&live->arena, "%s", path);
    keep(followed, (struct stretch){TRACE_BLOCK_BYTES, UINT64_MAX, 0});
    return followed;
}

static void follow(struct trace_live *live, const char *path)
{
    struct trace_part part;
    struct error ignored;
    if (!trace_part_open(&part, path, &ignored))
        return;
    if (part.header.session == live->header.session) {
        struct followed_part *followed = find_part(live, path);
        const struct followed_part before = *followed;
        *followed = (struct followed_part){.path = before.path, .losses = trace_part_losses(&part)};
        for (size_t i = 0; i < before.stretch_count; i++)
            scan(live, followed, &part, before.stretches[i]);
        free(before.stretches);
    }
    close(part.fd);
}

/* Not by its mappings, which a process lacks for a moment whenever it executes a program. */
static bool is_alive(pid_t pid)
{
    char link[32], target[1];
    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    return readlink(link, target, sizeof target) > 0;
}

const struct trace_snapshot *trace_live_snapshot(struct trace_live *live)
{
    struct trace_snapshot *snapshot = &live->snapshot;
    snapshot->running = is_alive(live->pid);
    follow(live, snapshot->path);
    glob_t parts;
    trace_list_parts(snapshot->path, &parts);
    for (size_t i = 0; i < parts.gl_pathc; i++)
        follow(live, parts.gl_pathv[i]);
    globfree(&parts);
    snapshot->elapsed_ns = clock_ns() - live->header.monotonic_ns;
    snapshot->dropped = snapshot->filtered = 0;
    for (size_t i = 0; i < live->part_count; i++) {
        snapshot->dropped += live->parts[i].losses.dropped;
        snapshot->filtered += live->parts[i].losses.filtered;
    }
    return snapshot;
}

void trace_live_close(struct trace_live *live)
{
    if (!live)
        return;
    for (size_t i = 0; i < live->part_count; i++)
        free(live->parts[i].stretches);
    arena_free(&live->arena);
    free(live);
}
