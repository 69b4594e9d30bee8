#include "diagnose/counters.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { WORD_BYTES = 64, LINE_BYTES = 1024 };
enum { LOOP_LEAST_REGISTRATIONS = 100, LOOP_MOST_REQUESTS_EACH = 4 };

struct field {
    const char *label, *key;
    uint64_t unit;
};

static json_t *amount(const char *text, uint64_t unit)
{
    text += strspn(text, " :=");
    const uint64_t value = strtoull(text, NULL, 10);
    return isdigit((unsigned char)*text) && value <= INT64_MAX / unit ? json_count(value * unit)
                                                                      : json_null();
}

static json_t *amount_after(const char *text, const char *label, uint64_t unit)
{
    const char *at = strstr(text, label);
    return at ? amount(at + strlen(label), unit) : json_null();
}

static json_t *member(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new_nocheck(object, key, json_object());
    return json_object_get(object, key);
}

static json_t *read_fields(const char *text, const struct field *fields)
{
    json_t *object = json_object();
    for (const struct field *field = fields; field->label; field++)
        json_object_set_new(object, field->key, amount_after(text, field->label, field->unit));
    return object;
}

static double number_or_zero(const json_t *root, const char *path)
{
    return json_number_value(json_at(root, path));
}

struct counters_reader counters_begin(void)
{
    return (struct counters_reader){
        .report = json_pack("{s:{}, s:{}, s:{}, s:{}, s:{}, s:{}, s:{}}", "read", "write", "calls",
                            "sizes", "gpus", "rdma", "rdma_memory")};
}

/* The library prints 0 for a rate that it has not sampled. */
static json_t *rate(const char *text, double unit)
{
    const double value = strtod(text + strspn(text, " :"), NULL) * unit;
    return json_measure(value > 0 ? value : NAN);
}

static void read_direction(json_t *totals, const char *word, const char *line)
{
    static const struct {
        const char *before, *after, *key;
        uint64_t unit;
        bool rate;
    } figures[] = {
        {"Total ", " Size (MiB)", "bytes", MIB, false},
        {"Total Batch ", " Size (MiB)", "batch_bytes", MIB, false},
        {"Total ", " Errors", "errors", 1, false},
        {"", " BandWidth (GiB/s)", "recent_bytes_per_second", GIB, true},
        {"Avg ", " Latency (us)", "recent_latency_ns", NS_PER_US, true},
    };
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        char label[WORD_BYTES];
        snprintf(label, sizeof label, "%s%s%s", figures[i].before, word, figures[i].after);
        if (starts_with(line, label))
            json_object_set_new(totals, figures[i].key,
                                figures[i].rate
                                    ? rate(line + strlen(label), (double)figures[i].unit)
                                    : amount(line + strlen(label), figures[i].unit));
    }
}

static void read_global(struct counters_reader *reader, const char *line)
{
    static const struct field fields[] = {{"ok", "ok", 1}, {"err", "errors", 1}, {0}};
    json_t *calls = member(reader->report, "calls");
    char name[WORD_BYTES];
    int end = 0;
    if (sscanf(line, "%63[A-Za-z0-9] : ok%n", name, &end) == 1 && end)
        json_object_set_new(calls, name, read_fields(line + strlen(name), fields));
    read_direction(member(reader->report, "read"), "Read", line);
    read_direction(member(reader->report, "write"), "Write", line);
    reader->totals_whole |=
        starts_with(line, json_object_get(calls, "BatchSubmit") ? "Avg Batch Completion Latency"
                                                                : "Avg Write Latency");
}

static void read_size(struct counters_reader *reader, const char *line)
{
    char range[WORD_BYTES], reads[WORD_BYTES], writes[WORD_BYTES];
    if (sscanf(line, "%63[-0-9.](KiB): %63[0-9] %63[0-9]", range, reads, writes) == 3)
        json_object_set_new(
            member(reader->report, "sizes"), range,
            json_pack("{s:o, s:o}", "reads", amount(reads, 1), "writes", amount(writes, 1)));
}

static json_t *read_gpu_direction(const char *from, const char *to)
{
    static const struct field fields[] = {{" n=", "ops", 1},
                                          {" MiB=", "bytes", MIB},
                                          {" err=", "errors", 1},
                                          {" nvfs=", "nvfs", 1},
                                          {" p2pdma=", "p2pdma", 1},
                                          {" posix=", "compat", 1},
                                          {" unalign=", "unaligned", 1},
                                          {" dr=", "rerouted", 1},
                                          {" r_sparse=", "sparse", 1},
                                          {" r_inline=", "inline", 1},
                                          {0}};
    char text[LINE_BYTES];
    snprintf(text, sizeof text, "%.*s", (int)(to - from), from);
    json_t *counts = read_fields(text, fields);
    if (strstr(text, " p2p=")) /* as 1.14 names P2PDMA */
        json_object_set_new(counts, "p2pdma", amount_after(text, " p2p=", 1));
    /* Older libraries count only the calls that were not peer to peer. */
    const double peer = strstr(text, " nvfs=")
                            ? json_number_at(counts, "nvfs") + number_or_zero(counts, "p2pdma")
                            : json_number_at(counts, "ops") - json_number_at(counts, "compat") -
                                  number_or_zero(counts, "errors");
    json_object_set_new(counts, "p2p",
                        peer < 0x1p63 ? json_count((uint64_t)fmax(peer, 0)) : json_null());
    return counts;
}

/* The key is the UUID where there is one, since processes may number the GPUs differently. */
static void read_gpu(struct counters_reader *reader, const char *line)
{
    static const struct field registered[] = {{" n=", "ops", 1},
                                              {" err=", "errors", 1},
                                              {" free=", "freed", 1},
                                              {" MiB=", "bytes", MIB},
                                              {0}};
    const char *read = strstr(line, " Read:"), *write = read ? strstr(read, " Write:") : NULL,
               *buffers = write ? strstr(write, " BufRegister:") : NULL;
    char index[WORD_BYTES], uuid[WORD_BYTES];
    const int found = sscanf(line, "GPU %63[0-9](UUID: %63[-0-9a-f])", index, uuid);
    if (found < 1 || !buffers)
        return;
    json_object_set_new(member(reader->report, "gpus"), found == 2 ? uuid : index,
                        json_pack("{s:s, s:o, s:o, s:o, s:n, s:{}}", "index", index, "read",
                                  read_gpu_direction(read, write), "write",
                                  read_gpu_direction(write, buffers), "registered",
                                  read_fields(buffers, registered), "pool", "host_pools"));
}

static json_t *gpu_of_line(const struct counters_reader *reader, const char *line)
{
    char index[WORD_BYTES];
    const char *key = NULL;
    json_t *gpu = NULL;
    if (sscanf(line, "GPU%*[ :]%63[0-9]", index) == 1)
        json_object_foreach(member(reader->report, "gpus"), key, gpu)
            if (strcmp(json_text_at(gpu, "index"), index) == 0)
                return gpu;
    return NULL;
}

static void read_gpu_pool(struct counters_reader *reader, const char *line)
{
    static const struct field fields[] = {{"pool_size_MiB", "bytes", MIB},
                                          {"used_MiB", "used_bytes", MIB},
                                          {"/", "buffers", 1},
                                          {"usage", "used", 1},
                                          {0}};
    json_t *gpu = gpu_of_line(reader, line);
    if (gpu && strstr(line, "used_MiB"))
        json_object_set_new(gpu, "pool", read_fields(line, fields));
}

static void read_host_pools(struct counters_reader *reader, const char *line)
{
    json_t *gpu = gpu_of_line(reader, line);
    char size[WORD_BYTES], used[WORD_BYTES], all[WORD_BYTES];
    int end = 0;
    sscanf(line, "GPU %*[0-9]%n", &end);
    while (gpu &&
           sscanf(line += end, " %63[0-9](KiB) : %63[0-9]/%63[0-9]%n", size, used, all, &end) == 3)
        json_object_set_new(
            member(gpu, "host_pools"), size,
            json_pack("{s:o, s:o}", "buffers", amount(all, 1), "used", amount(used, 1)));
}

/* "GPU 0000:07:00.0(UUID: 12ab) : mlx5_0(3:48):Reads: 9 Writes: 0  mlx5_1(7:48):..."; older
 * libraries give one sum for each adapter. Both are in MiB. */
static void read_rdma(struct counters_reader *reader, const char *line)
{
    char gpu[WORD_BYTES], nic[WORD_BYTES], affinity[WORD_BYTES], reads[WORD_BYTES],
        writes[WORD_BYTES];
    if (sscanf(line, "GPU %63[0-9a-f:.]", gpu) != 1 || !(line = strstr(line, " : ")))
        return;
    line += strlen(" : ");
    for (int end = 0;
         sscanf(line, " %63[A-Za-z0-9_.-] (%63[0-9:])%n", nic, affinity, &end) == 2 && end;
         end = 0) {
        json_t *flow = json_pack("{s:s, s:n, s:n, s:n}", "affinity", affinity, "bytes",
                                 "read_bytes", "write_bytes");
        json_object_set_new(member(member(reader->report, "rdma"), gpu), nic, flow);
        line += end;
        if (sscanf(line, " : Reads: %63[0-9] Writes: %63[0-9]%n", reads, writes, &end) == 2) {
            json_object_set_new(flow, "read_bytes", amount(reads, MIB));
            json_object_set_new(flow, "write_bytes", amount(writes, MIB));
        } else if (sscanf(line, " : %63[0-9]%n", reads, &end) == 1) {
            json_object_set_new(flow, "bytes", amount(reads, MIB));
        } else {
            return;
        }
        line += end;
    }
}

static void read_rdma_memory(struct counters_reader *reader, const char *line)
{
    char nic[WORD_BYTES], regions[WORD_BYTES], size[WORD_BYTES];
    if (sscanf(line, "%63[A-Za-z0-9_.-] %63[0-9] %63[0-9]", nic, regions, size) == 3)
        json_object_set_new(
            member(reader->report, "rdma_memory"), nic,
            json_pack("{s:o, s:o}", "regions", amount(regions, 1), "bytes", amount(size, MIB)));
}

void counters_read_line(struct counters_reader *reader, const char *line)
{
    static const struct {
        const char *heading;
        void (*read)(struct counters_reader *reader, const char *line);
    } sections[] = {
        [SECTION_GLOBAL] = {"GLOBAL STATS", read_global},
        [SECTION_SIZES] = {"READ-WRITE SIZE HISTOGRAM", read_size},
        [SECTION_GPUS] = {"PER_GPU STATS", read_gpu},
        [SECTION_GPU_POOLS] = {"PER_GPU POOL BUFFER STATS", read_gpu_pool},
        [SECTION_HOST_POOLS] = {"PER_GPU POSIX POOL BUFFER STATS", read_host_pools},
        [SECTION_RDMA] = {"PER_GPU RDMA STATS", read_rdma},
        [SECTION_RDMA_MEMORY] = {"RDMA MRSTATS", read_rdma_memory},
        [SECTION_THREADS] = {"PER GPU THREAD POOL STATS", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        if (starts_with(line, sections[i].heading)) {
            reader->section = (enum counters_section)i;
            return;
        }
    if (sections[reader->section].read)
        sections[reader->section].read(reader, line);
}

void counters_add(json_t *sum, json_t *report)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(report, key, value) {
        json_t *old = json_object_get(sum, key);
        json_int_t total = 0;
        if (!old || (json_is_null(old) && json_is_object(value)))
            json_object_set(sum, key, value);
        else if (json_is_object(old))
            counters_add(old, value);
        else if (json_is_integer(old) && json_is_integer(value) &&
                 !__builtin_add_overflow(json_integer_value(old), json_integer_value(value),
                                         &total))
            json_integer_set(old, total);
        else if (!json_is_string(old))
            json_object_set_new(sum, key, json_null());
    }
}

json_t *counters_totals(const json_t *report, const char *direction)
{
    const bool reads = strcmp(direction, "read") == 0;
    const json_t *totals = json_at(report, direction), *sizes = json_at(report, "sizes");
    double ops = json_number_at(report, reads ? "calls/Read/ok" : "calls/Write/ok");
    if (isnan(ops) && json_object_get(sizes, "65536-...")) { /* its last line */
        const char *range = NULL;
        const json_t *counts = NULL;
        ops = 0;
        json_object_foreach((json_t *)sizes, range, counts)
            ops += json_number_at(counts, reads ? "reads" : "writes");
    }
    /* Batch entries are not counted by direction, and their bytes may be in both totals. */
    double bytes = json_number_at(totals, "bytes");
    const double batch_bytes = number_or_zero(totals, "batch_bytes");
    if (number_or_zero(report, "calls/BatchSubmit/ok") > 0)
        ops = NAN;
    if (batch_bytes > 0)
        bytes = bytes == 0 || bytes == batch_bytes ? batch_bytes : NAN;
    return json_pack("{s:o, s:o}", "ops", ops < 0x1p63 ? json_count((uint64_t)ops) : json_null(),
                     "bytes", bytes < 0x1p63 ? json_count((uint64_t)bytes) : json_null());
}

/* Over the members of `group`. */
static double sum_of(const json_t *report, const char *group, const char *path)
{
    double sum = 0;
    const char *key = NULL;
    const json_t *each = NULL;
    json_object_foreach(json_at(report, group), key, each)
        sum += number_or_zero(each, path);
    return sum;
}

struct transfers counters_transfers(const json_t *report)
{
    const struct transfers single = {
        .peer = sum_of(report, "gpus", "read/p2p") + sum_of(report, "gpus", "write/p2p"),
        .compat = sum_of(report, "gpus", "read/compat") + sum_of(report, "gpus", "write/compat")};
    const double gpu_bytes = sum_of(report, "gpus", "read/bytes") +
                             sum_of(report, "gpus", "write/bytes") +
                             (double)(2 * MIB * json_object_size(json_at(report, "gpus")));
    const json_t *calls = json_at(report, "calls");
    const double peer = number_or_zero(calls, "NvfsBatchNumEntriesSubmitted/ok") +
                        number_or_zero(calls, "P2pBatchNumEntriesSubmitted/ok"),
                 compat = number_or_zero(calls, "PosixBatchEnqueued/ok") +
                          number_or_zero(calls, "AioBatchNumEntriesSubmitted/ok") +
                          number_or_zero(calls, "IouringBatchNumEntriesSubmitted/ok");
    /* The margins allow for a report taken during IO, and for bytes that are cut to whole MiB. */
    const double calls_made = number_or_zero(calls, "Read/ok") + number_or_zero(calls, "Write/ok"),
                 bytes =
                     number_or_zero(report, "read/bytes") + number_or_zero(report, "write/bytes");
    const bool singles_untold =
        bytes * 0.98 > gpu_bytes || (calls_made + bytes > 0 && single.peer + single.compat == 0);
    const bool batches_untold =
        number_or_zero(calls, "BatchSubmit/ok") > 0 &&
        !(peer + compat >= json_number_at(calls, "TotalBatchNumEntriesSubmitted/ok") * 0.98);
    return (struct transfers){single.peer + peer, single.compat + compat,
                              singles_untold || batches_untold};
}

static void add_finding(json_t *findings, const char *code, json_t *message, const char *remedy)
{
    json_array_append_new(
        findings, json_pack("{s:s, s:o, s:s}", "code", code, "message", message, "remedy", remedy));
}

json_t *counters_findings(const json_t *report)
{
    json_t *findings = json_array();
    const double failed = sum_of(report, "calls", "errors") +
                          number_or_zero(report, "read/errors") +
                          number_or_zero(report, "write/errors"),
                 ops = sum_of(report, "gpus", "read/ops") + sum_of(report, "gpus", "write/ops"),
                 unaligned = sum_of(report, "gpus", "read/unaligned") +
                             sum_of(report, "gpus", "write/unaligned"),
                 rerouted = sum_of(report, "gpus", "read/rerouted") +
                            sum_of(report, "gpus", "write/rerouted"),
                 sparse = sum_of(report, "gpus", "read/sparse"),
                 freed = sum_of(report, "gpus", "registered/freed");
    if (failed > 0)
        add_finding(findings, "failures", json_sprintf("cuFile counted failures: %.0f", failed),
                    "the process's cufile.log has the reasons");
    if (unaligned > 0)
        add_finding(findings, "unaligned",
                    json_sprintf("%.0f of %.0f transfers were unaligned", unaligned, ops),
                    "make offsets, sizes and buffer addresses multiples of 4 KiB");
    if (rerouted > 0)
        add_finding(
            findings, "rerouted",
            json_sprintf("%.0f of %.0f transfers were routed through other memory", rerouted, ops),
            "use a GPU near the storage, which `gpuio topo` shows");
    if (sparse > 0)
        add_finding(
            findings, "holes", json_sprintf("%.0f reads met holes in their files", sparse),
            "write the files whole before measuring, since a hole is not read from storage");
    if (freed >= LOOP_LEAST_REGISTRATIONS && ops <= freed * LOOP_MOST_REQUESTS_EACH &&
        !(json_number_at(report, "calls/BatchSubmit/ok") > 0))
        add_finding(
            findings, "registration-loop",
            json_sprintf("buffers were registered and freed %.0f times for %.0f transfers", freed,
                         ops),
            "register a buffer once and reuse it, or do not register one that is used once");
    if (sum_of(report, "gpus", "pool/used") > 0)
        add_finding(findings, "bounce-buffers",
                    json_string("IO is passing through cuFile's bounce buffers in GPU memory"),
                    "register the buffers, align the IO to 4 KiB, and use a GPU near the storage");
    return findings;
}
