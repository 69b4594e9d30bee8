#include "iostat/gauge.h"

#include "base/text.h"
#include "topo/mount.h"
#include "topo/sysfs.h"

#include <stdlib.h>
#include <string.h>

/* The kernel counts sectors of 512 bytes whatever the device's own are, and InfiniBand data in
 * words of four bytes. */
enum { INFINIBAND_WORD_BYTES = 4 };

static struct traffic read_block(struct arena *arena, const char *name)
{
    enum { READS, READ_SECTORS = 2, WRITES = 4, WRITE_SECTORS = 6, BUSY_MS = 9, FIELDS };
    uint64_t field[FIELDS];
    const char *line = sysfs_line(arena, "/sys/class/block/%s/stat", name);
    if (sysfs_scan(line, field, FIELDS) != FIELDS)
        return (struct traffic){0};
    return (struct traffic){
        .known = true,
        .has_ops = true,
        .bytes = {field[READ_SECTORS] * SECTOR_BYTES, field[WRITE_SECTORS] * SECTOR_BYTES},
        .ops = {field[READS], field[WRITES]},
        .busy_ms = field[BUSY_MS],
    };
}

static void add_nfs_calls(struct traffic *total, enum operation way, const char *line)
{
    uint64_t calls = 0;
    total->has_ops = sysfs_scan(strchr(line, ':') + 1, &calls, 1) == 1;
    total->ops[way] += calls;
}

static struct traffic read_nfs(struct arena *arena, const char *mount_point)
{
    enum { SERVER_READ = 4, SERVER_WRITE, FIELDS };
    struct traffic total = {0};
    const char *phrase = arena_printf(arena, " mounted on %s with fstype nfs", mount_point);
    bool ours = false;
    char *rest = sysfs_text(arena, "/proc/self/mountstats");
    for (char *line; (line = strsep(&rest, "\n"));) {
        line = trim(line);
        uint64_t field[FIELDS];
        if (starts_with(line, "device "))
            ours = strstr(mount_unescape(line), phrase) != NULL;
        else if (!ours)
            continue;
        else if (starts_with(line, "bytes:") && sysfs_scan(line + 6, field, FIELDS) == FIELDS)
            total = (struct traffic){true, .bytes = {field[SERVER_READ], field[SERVER_WRITE]}};
        else if (starts_with(line, "READ:") || starts_with(line, "READ_PLUS:")) /* NFS 4.2 */
            add_nfs_calls(&total, OP_READ, line);
        else if (starts_with(line, "WRITE:"))
            add_nfs_calls(&total, OP_WRITE, line);
    }
    return total;
}

/* Adds lines such as "read_bytes 12 samples [bytes] MIN MAX SUM", absent until the first RPC. */
static bool add_lustre_target(struct arena *arena, struct traffic *total, const char *path)
{
    static const char *const keys[DATA_OPS] = {"read_bytes ", "write_bytes "};
    char *rest = sysfs_text(arena, path);
    const bool readable = *rest;
    for (char *line; (line = strsep(&rest, "\n"));) {
        for (size_t way = 0; way < DATA_OPS; way++) {
            const char *unit_end = strchr(line, ']');
            uint64_t field[3];
            if (starts_with(line, keys[way]) && unit_end &&
                sysfs_scan(unit_end + 1, field, 3) == 3) {
                total->ops[way] += strtoull(line + strlen(keys[way]), NULL, 10);
                total->bytes[way] += field[2];
            }
        }
    }
    return readable;
}

/* The clients of the storage targets count RPCs; llite's own counters include cache hits. Lustre
 * keeps them in procfs or, for root alone, in debugfs, depending on its version. */
static struct traffic read_lustre(struct arena *arena, const char *fs_name)
{
    static const char *const roots[] = {"/proc/fs/lustre", "/sys/kernel/debug/lustre"};
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        const char **path = sysfs_glob(arena, "%s/osc/%s-OST*-osc-*/stats", roots[i], fs_name);
        if (!*path)
            continue;
        struct traffic total = {.known = true, .has_ops = true};
        for (; *path; path++)
            total.known &= add_lustre_target(arena, &total, *path);
        /* The start of a file may lie on a metadata target. */
        for (path = sysfs_glob(arena, "%s/mdc/%s-MDT*-mdc-*/stats", roots[i], fs_name); *path;
             path++)
            add_lustre_target(arena, &total, *path);
        return total;
    }
    return (struct traffic){0};
}

static struct traffic read_pair(const char *folder, const char *in, const char *out,
                                uint64_t unit_bytes)
{
    uint64_t received = 0, sent = 0;
    const bool known =
        sysfs_number(&received, "%s/%s", folder, in) && sysfs_number(&sent, "%s/%s", folder, out);
    return (struct traffic){known, .bytes = {received * unit_bytes, sent * unit_bytes}};
}

static struct traffic read_nic(struct arena *arena, const char *name)
{
    return read_pair(arena_printf(arena, "/sys/class/net/%s/statistics", name), "rx_bytes",
                     "tx_bytes", 1);
}

static struct traffic read_infiniband(struct arena *arena, const char *name)
{
    const char *colon = strrchr(name, ':');
    const char *folder = arena_printf(arena, "/sys/class/infiniband/%.*s/ports/%s/counters",
                                      (int)(colon - name), name, colon + 1);
    return read_pair(folder, "port_rcv_data", "port_xmit_data", INFINIBAND_WORD_BYTES);
}

static struct traffic read_process(struct arena *arena, const char *pid)
{
    struct traffic total = {0};
    const char *path = arena_printf(arena, "/proc/%s/io", pid);
    total.known = sysfs_scan(sysfs_field(arena, "read_bytes", path), &total.bytes[OP_READ], 1) == 1;
    sysfs_scan(sysfs_field(arena, "write_bytes", path), &total.bytes[OP_WRITE], 1);
    return total;
}

struct traffic gauge_read(enum gauge_kind kind, const char *name)
{
    static struct traffic (*const readers[])(struct arena *, const char *) = {
        [GAUGE_BLOCK] = read_block,           [GAUGE_NFS] = read_nfs,
        [GAUGE_LUSTRE] = read_lustre,         [GAUGE_NIC] = read_nic,
        [GAUGE_INFINIBAND] = read_infiniband, [GAUGE_PROCESS] = read_process,
    };
    struct arena arena = {0};
    const struct traffic total = readers[kind](&arena, name);
    arena_free(&arena);
    return total;
}

struct traffic traffic_between(const struct traffic *before, const struct traffic *after)
{
    struct traffic moved = {
        .known = before->known && after->known,
        .has_ops = before->has_ops && after->has_ops,
        .busy_ms = (uint32_t)(after->busy_ms - before->busy_ms), /* it wraps at 32 bits */
    };
    for (size_t way = 0; way < DATA_OPS; way++) {
        moved.known &= after->bytes[way] >= before->bytes[way];
        moved.bytes[way] = after->bytes[way] - before->bytes[way];
        moved.ops[way] = after->ops[way] - before->ops[way];
    }
    return moved.known ? moved : (struct traffic){0};
}
