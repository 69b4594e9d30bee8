#include "run/created.h"

#include "base/terminal.h"
#include "run/datafile.h"
#include "run/layout.h"
#include "team/team.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void remember(struct created *created, struct text_list *list, const char *path)
{
    *ARENA_PUSH(&created->arena, list->items, list->count) =
        arena_printf(&created->arena, "%s", path);
}

void created_add_file(struct created *created, const char *path)
{
    remember(created, &created->files, path);
}

void created_add_folder(struct created *created, const char *path)
{
    remember(created, &created->folders, path);
}

bool created_reserve(const char *path, uint64_t end_bytes, struct created *created,
                     struct error *error)
{
    struct datafile file;
    if (!datafile_stat(path, &file, error))
        return false;
    if (file.kind != DATAFILE_DEVICE && file.size_bytes < end_bytes &&
        !layout_reserve(path, end_bytes, error)) {
        if (file.kind == DATAFILE_MISSING)
            unlink(path);
        return false;
    }
    if (file.kind == DATAFILE_MISSING)
        created_add_file(created, path);
    return true;
}

void created_settle(struct created *created, bool remove, bool quiet)
{
    size_t left = 0;
    double left_bytes = 0;
    for (size_t i = 0; i < created->files.count; i++) {
        const char *path = created->files.items[i];
        struct stat info;
        if (remove && unlink(path) != 0 && errno != ENOENT)
            terminal_say(STYLE_WARNING, "warning", "cannot remove %s: %s", path, strerror(errno));
        if (stat(path, &info) == 0)
            left++, left_bytes += (double)info.st_blocks * 512;
    }
    /* These also wait for the other ranks to empty the folders. */
    const double all_bytes = team_sum("bytes left", left_bytes);
    const double all_files = team_sum("files left", (double)left);
    for (size_t i = 0; remove && i < created->folders.count; i++)
        rmdir(created->folders.items[i]);
    if (all_files > 0 && !quiet)
        terminal_say(
            STYLE_DIM, "note", "%s stays in use, in %s%s; `gpuio clean` or --cleanup removes it",
            format_bytes(all_bytes).text, left ? created->files.items[0] : "another rank's file",
            all_files > 1 ? arena_printf(&created->arena, " and %.0f more", all_files - 1) : "");
    arena_free(&created->arena);
}
