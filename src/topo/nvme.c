#include "topo/nvme.h"

#include "base/text.h"
#include "topo/sysfs.h"

#include <numa.h>
#include <string.h>

/* The kernel uses a path only while there is none in a better state. */
enum path_state { PATH_OPTIMIZED, PATH_NON_OPTIMIZED, PATH_UNUSABLE };
enum { NODE_DISTANCE_LIMIT = 256 };

const char **nvme_hidden_paths(struct arena *arena, const char *disk)
{
    if (!starts_with(disk, "nvme"))
        return arena_alloc(arena, 1, sizeof(char *));
    const char *namespace = strrchr(disk, 'n');
    return sysfs_glob(arena, "/sys/class/block/%.*sc*%s", (int)(namespace - disk), disk, namespace);
}

const char *nvme_controller_of_path(struct arena *arena, const char *name)
{
    const char *letter = starts_with(name, "nvme") ? strchr(name, 'c') : NULL;
    return letter ? arena_printf(arena, "nvme%.*s", (int)strcspn(letter + 1, "n"), letter + 1)
                  : NULL;
}

bool nvme_path_depends_on_node(struct arena *arena, const char *disk)
{
    const char **paths = nvme_hidden_paths(arena, disk);
    return paths[0] && paths[1] &&
           strcmp(sysfs_line(arena, "/sys/class/block/%s/../iopolicy", disk), "numa") == 0;
}

/* A controller without asymmetric namespace access (ANA) has no ana_state. */
static enum path_state path_state(struct arena *arena, const char *path)
{
    const char *access = sysfs_line(arena, "%s/ana_state", path);
    if (strcmp(sysfs_line(arena, "%s/../state", path), "live") != 0)
        return PATH_UNUSABLE;
    if (!*access || strcmp(access, "optimized") == 0)
        return PATH_OPTIMIZED;
    return strcmp(access, "non-optimized") == 0 ? PATH_NON_OPTIMIZED : PATH_UNUSABLE;
}

/* The kernel's order of preference, lowest first. A controller on no node counts as local. */
static int path_rank(struct arena *arena, const char *path, int32_t node)
{
    const int rank = (int)path_state(arena, path) * NODE_DISTANCE_LIMIT;
    if (node < 0)
        return rank;
    uint64_t home = 0;
    const bool has_home = sysfs_number(&home, "%s/../numa_node", path) && home <= INT32_MAX;
    return rank + numa_distance(node, has_home ? (int)home : node);
}

const char **nvme_controllers(struct arena *arena, const char *disk, int32_t node)
{
    const char **paths = nvme_hidden_paths(arena, disk);
    const char **controllers = NULL;
    size_t count = 0;
    if (!*paths)
        *ARENA_PUSH(arena, controllers, count) =
            sysfs_resolve(arena, "/sys/class/block/%s/..", disk);
    if (!nvme_path_depends_on_node(arena, disk))
        node = -1;
    for (int best = INT32_MAX; *paths; paths++) {
        const int rank = path_rank(arena, *paths, node);
        if (rank > best)
            continue;
        if (rank < best) {
            controllers = NULL;
            count = 0;
        }
        best = rank;
        *ARENA_PUSH(arena, controllers, count) = sysfs_resolve(arena, "%s/..", *paths);
    }
    *ARENA_PUSH(arena, controllers, count) = NULL;
    return controllers;
}
