#include "system/memory_limit.h"

#include "base/arith.h"
#include "base/units.h"
#include "topo/mount.h"
#include "topo/sysfs.h"

#include <numa.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Kept back for the runner's own memory, and for page tables and the cache that IO passes through.
 */
static const double RESERVE_BYTES = 32.0 * MIB, RESERVE_SHARE = 0.03;

static double statistic(struct arena *arena, const char *folder, const char *key)
{
    return strtod(sysfs_field(arena, key, arena_printf(arena, "%s/memory.stat", folder)), NULL);
}

/* 0 for "max", and where the file is missing. */
static double setting(struct arena *arena, const char *folder, const char *name)
{
    return strtod(sysfs_line(arena, "%s/%s", folder, name), NULL);
}

static void apply(struct memory_limit *limit, double allowed_bytes, double used_bytes,
                  const char *owner)
{
    const double usable_bytes = allowed_bytes * (1 - RESERVE_SHARE) - RESERVE_BYTES - used_bytes;
    if (allowed_bytes > 0 && usable_bytes < limit->usable_bytes)
        *limit = (struct memory_limit){allowed_bytes, MAX(usable_bytes, 0), owner};
}

/* Above memory.high a process is not killed, but stalls for good. Version 1 also tells the limit
 * of ancestors that a container hides. */
static void apply_cgroup(struct arena *arena, struct memory_limit *limit, const char *folder,
                         bool version_2)
{
    const char *owner = arena_printf(arena, "the cgroup %s", folder);
    const double used_bytes = statistic(arena, folder, version_2 ? "anon" : "total_rss") +
                              statistic(arena, folder, version_2 ? "shmem" : "total_shmem");
    if (version_2) {
        apply(limit, setting(arena, folder, "memory.max"), used_bytes, owner);
        apply(limit, setting(arena, folder, "memory.high"), used_bytes, owner);
    } else {
        apply(limit, statistic(arena, folder, "hierarchical_memory_limit"), used_bytes, owner);
    }
}

static bool lists_memory(struct arena *arena, const char *list)
{
    return strstr(arena_printf(arena, ",%s,", list), ",memory,") != NULL;
}

static bool shows_hierarchy(struct arena *arena, const struct mount *mount, bool version_2)
{
    return version_2 ? strcmp(mount->fs_type, "cgroup2") == 0
                     : strcmp(mount->fs_type, "cgroup") == 0 && lists_memory(arena, mount->options);
}

/* From the top down, so that a limit is put down to the cgroup that sets it. A container's mount
 * may show only a part of the hierarchy. */
static void apply_ancestors(struct arena *arena, struct memory_limit *limit, const char *cgroup,
                            bool version_2)
{
    size_t count = 0;
    const struct mount *mounts = mount_table(arena, &count);
    for (size_t i = 0; i < count; i++) {
        if (!shows_hierarchy(arena, &mounts[i], version_2) ||
            !path_lies_under(cgroup, mounts[i].root))
            continue;
        const char *folder = mounts[i].point;
        char *rest = arena_printf(arena, "%s", cgroup + strlen(mounts[i].root));
        apply_cgroup(arena, limit, folder, version_2);
        for (const char *name; (name = strsep(&rest, "/"));) {
            if (!*name)
                continue;
            folder = arena_printf(arena, "%s/%s", folder, name);
            apply_cgroup(arena, limit, folder, version_2);
        }
    }
}

/* Each line is ID:CONTROLLERS:PATH, and that of version 2 names no controllers. */
static void apply_cgroups(struct arena *arena, struct memory_limit *limit)
{
    char *rest = sysfs_text(arena, "/proc/self/cgroup");
    for (char *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && (!*controllers || lists_memory(arena, controllers)))
            apply_ancestors(arena, limit, line, !*controllers);
    }
}

static void apply_cpuset(struct memory_limit *limit)
{
    if (numa_available() != 0 ||
        numa_bitmask_weight(numa_all_nodes_ptr) >= (unsigned)numa_num_configured_nodes())
        return;
    double bytes = 0;
    for (int node = 0; node <= numa_max_node(); node++)
        if (numa_bitmask_isbitset(numa_all_nodes_ptr, (unsigned)node))
            bytes += MAX((double)numa_node_size64(node, NULL), 0);
    apply(limit, bytes, 0, "this process's cpuset");
}

struct memory_limit memory_limit(struct arena *arena)
{
    const double installed_bytes = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    struct memory_limit limit = {installed_bytes, installed_bytes, "this machine"};
    apply_cpuset(&limit);
    apply_cgroups(arena, &limit);
    return limit;
}
