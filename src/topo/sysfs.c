#include "topo/sysfs.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <glob.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *sysroot(void)
{
    const char *root = getenv("GPUIO_SYSROOT");
    return root ? root : "";
}

bool sysfs_is_recorded(void)
{
    return *sysroot() != '\0';
}

__attribute__((format(printf, 2, 0))) static void rooted_path(char path[static PATH_MAX],
                                                              const char *format, va_list args)
{
    const int used = snprintf(path, PATH_MAX / 2, "%s", sysroot());
    if (used < PATH_MAX / 2)
        vsnprintf(path + used, PATH_MAX - (size_t)used, format, args);
}

char *sysfs_line(struct arena *arena, const char *path_format, ...)
{
    char path[PATH_MAX], line[PATH_MAX];
    va_list args;
    va_start(args, path_format);
    rooted_path(path, path_format, args);
    va_end(args);
    file_read_line(line, sizeof line, "%s", path);
    return arena_printf(arena, "%s", line);
}

char *sysfs_text(struct arena *arena, const char *path)
{
    struct error ignored;
    char *bytes = file_read(arena_printf(arena, "%s%s", sysroot(), path), 64 * MIB, NULL, &ignored);
    char *text = arena_printf(arena, "%s", bytes ? bytes : "");
    free(bytes);
    return text;
}

char *sysfs_resolve(struct arena *arena, const char *path_format, ...)
{
    char path[PATH_MAX], resolved[PATH_MAX], root[PATH_MAX] = "";
    va_list args;
    va_start(args, path_format);
    rooted_path(path, path_format, args);
    va_end(args);
    if (!realpath(path, resolved) || (sysfs_is_recorded() && !realpath(sysroot(), root)))
        return NULL;
    const size_t root_length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    return starts_with(resolved, root) ? arena_printf(arena, "%s", resolved + root_length) : NULL;
}

static int is_listed(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

const char **sysfs_list(struct arena *arena, const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list args;
    va_start(args, path_format);
    rooted_path(path, path_format, args);
    va_end(args);
    struct dirent **entries = NULL;
    const int count = scandir(path, &entries, is_listed, versionsort);
    const char **names = arena_alloc(arena, count > 0 ? (size_t)count + 1 : 1, sizeof *names);
    for (int i = 0; i < count; i++) {
        names[i] = arena_printf(arena, "%s", entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return names;
}

const char **sysfs_glob(struct arena *arena, const char *pattern_format, ...)
{
    char path[PATH_MAX];
    va_list args;
    va_start(args, pattern_format);
    rooted_path(path, pattern_format, args);
    va_end(args);
    glob_t found = {0};
    glob(path, 0, NULL, &found);
    const char **paths = arena_alloc(arena, found.gl_pathc + 1, sizeof *paths);
    for (size_t i = 0; i < found.gl_pathc; i++)
        paths[i] = arena_printf(arena, "%s", found.gl_pathv[i] + strlen(sysroot()));
    globfree(&found);
    return paths;
}

FILE *sysfs_open(const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list args;
    va_start(args, path_format);
    rooted_path(path, path_format, args);
    va_end(args);
    return fopen(path, "re");
}

bool sysfs_exists(const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list args;
    va_start(args, path_format);
    rooted_path(path, path_format, args);
    va_end(args);
    return access(path, F_OK) == 0;
}

bool sysfs_number(uint64_t *number, const char *path_format, ...)
{
    char path[PATH_MAX], line[64];
    va_list args;
    va_start(args, path_format);
    rooted_path(path, path_format, args);
    va_end(args);
    return file_read_line(line, sizeof line, "%s", path) && sysfs_scan(line, number, 1) == 1;
}

uint64_t sysfs_disk_number(const char *block, const char *file, uint64_t otherwise)
{
    uint64_t number = otherwise;
    if (!sysfs_number(&number, "/sys/class/block/%s/%s", block, file))
        sysfs_number(&number, "/sys/class/block/%s/../%s", block, file);
    return number;
}

char *sysfs_field(struct arena *arena, const char *key, const char *path)
{
    FILE *in = sysfs_open("%s", path);
    char line[4096];
    const char *value = NULL;
    while (in && !value && fgets(line, sizeof line, in)) {
        const size_t gap = starts_with(line, key) ? strspn(line + strlen(key), " \t:=") : 0;
        if (gap)
            value = trim(line + strlen(key) + gap);
    }
    if (in)
        fclose(in);
    return arena_printf(arena, "%s", value ? value : "");
}

size_t sysfs_scan(const char *text, uint64_t *numbers, size_t limit)
{
    size_t count = 0;
    for (char *end = NULL; count < limit; text = end) {
        const uint64_t number = strtoull(text, &end, 10);
        if (end == text)
            break;
        numbers[count++] = number;
    }
    return count;
}

bool sysfs_pci_ancestor(const char *path, struct pci_address *address)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    for (char *slash; (slash = strrchr(copy, '/')); *slash = '\0')
        if (pci_parse(slash + 1, address))
            return true;
    return false;
}
