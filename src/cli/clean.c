#include "base/output.h"
#include "base/terminal.h"
#include "base/text.h"
#include "cli/command.h"
#include "dataset/file_locks.h"
#include "procedure/check.h"
#include "target/datafile.h"
#include "target/partial_file.h"
#include "target/target.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct cleaning {
    bool dry_run, prints, failed;
    json_t *removed;
    uint64_t bytes;
};

static bool is_partial(const char *path)
{
    const char *suffix = strrchr(path, '.');
    return suffix && strcmp(suffix, PARTIAL_SUFFIX) == 0;
}

/* A layout that was killed before its first byte is known by its name alone. */
static bool is_removable(const struct target *file)
{
    struct stat info;
    return lstat(file->path, &info) == 0 && S_ISREG(info.st_mode) &&
           ((file->size_bytes == 0 && is_partial(file->path)) || datafile_is_own(file));
}

static bool remove_unless_used(const struct target *file, bool dry_run, struct error *error)
{
    const char *path = file->path;
    const size_t length = strlen(path) - (is_partial(path) ? strlen(PARTIAL_SUFFIX) : 0);
    char *data_path = xasprintf("%.*s", (int)length, path);
    struct file_locks locks = {0};
    file_locks_request(&locks, data_path, USE_WRITE);
    const bool ok = file_locks_check(&locks, error) &&
                    (!is_partial(path) || partial_file_check_unheld(path, error)) &&
                    (dry_run || file_locks_remove(file, data_path, error));
    file_locks_free(&locks);
    free(data_path);
    return ok;
}

/* Returns whether the file was gpuio's. A symbolic link never is. */
static bool clean_file(struct cleaning *cleaning, const char *path)
{
    const struct target file = target_at(path);
    if (!is_removable(&file))
        return false;
    struct error error;
    if (!remove_unless_used(&file, cleaning->dry_run, &error)) {
        terminal_say(STYLE_BAD, "gpuio", "%s", error.text);
        cleaning->failed = true;
        return true;
    }
    const uint64_t bytes = file.allocated_bytes;
    cleaning->bytes += bytes;
    json_array_append_new(cleaning->removed, json_pack("{s:o, s:o}", "path", json_text(path),
                                                       "bytes", json_count(bytes)));
    if (cleaning->prints)
        printf("%s %s (%s)\n", cleaning->dry_run ? "would remove" : "removed", masked(path).text,
               format_bytes((double)bytes).text);
    return true;
}

static void clean_folder(struct cleaning *cleaning, const char *folder)
{
    struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, NULL, versionsort);
    if (count < 0) {
        terminal_say(STYLE_BAD, "gpuio", "cannot list %s: %s", folder, strerror(errno));
        cleaning->failed = true;
    }
    for (int i = 0; i < count; i++) {
        char *path = xasprintf("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/",
                               entries[i]->d_name);
        if (!clean_file(cleaning, path) && starts_with(entries[i]->d_name, CHECK_FOLDER_PREFIX))
            terminal_say(STYLE_DIM, "note", "%s is from `gpuio check`; name it to clean it", path);
        free(path);
        free(entries[i]);
    }
    free(entries);
}

static void clean_path(struct cleaning *cleaning, const char *path, const char *partial_path)
{
    struct stat info;
    const bool exists = stat(path, &info) == 0;
    if (exists && S_ISDIR(info.st_mode)) {
        clean_folder(cleaning, path);
        return;
    }
    clean_file(cleaning, partial_path);
    if (exists && !clean_file(cleaning, path))
        terminal_say(STYLE_DIM, "note", "%s is kept: it is not a data file of gpuio's", path);
}

static enum status clean(const struct arguments *arguments, struct error *error)
{
    struct arena arena = {0};
    const char **partial_paths =
        arena_alloc(&arena, arguments->operand_count, sizeof(const char *));
    bool ok = true;
    for (size_t i = 0; ok && i < arguments->operand_count; i++) {
        partial_paths[i] = arena_printf(&arena, "%s" PARTIAL_SUFFIX, arguments->operands[i]);
        ok = access(partial_paths[i], F_OK) == 0 || access(arguments->operands[i], F_OK) == 0 ||
             fail(error, STATUS_USAGE, "cannot clean %s: %s", arguments->operands[i],
                  strerror(errno));
    }
    const char *json_path = arguments_get(arguments, "json");
    ok = ok && output_claim("json", json_path, CONTENT_TEXT, error);
    struct cleaning cleaning = {.dry_run = arguments_get(arguments, "dry-run"),
                                .removed = json_array(),
                                .prints = !output_is_stdout(json_path)};
    for (size_t i = 0; ok && i < arguments->operand_count; i++)
        clean_path(&cleaning, arguments->operands[i], partial_paths[i]);
    const size_t count = json_array_size(cleaning.removed);
    if (ok && cleaning.prints)
        printf("%zu file%s, %s\n", count, count == 1 ? "" : "s",
               format_bytes((double)cleaning.bytes).text);
    json_t *document = json_pack("{s:o, s:o, s:b}", "removed", cleaning.removed, "bytes",
                                 json_count(cleaning.bytes), "dry_run", cleaning.dry_run);
    ok = ok && (!json_path || json_save(document, json_path, error));
    json_decref(document);
    arena_free(&arena);
    return !ok ? error->status : cleaning.failed ? STATUS_FAILED : STATUS_OK;
}

const struct command clean_command = {
    .name = "clean",
    .operands = "PATH...",
    .summary = "Remove the data files that gpuio wrote there, and nothing else",
    .details = "A file is gpuio's by its content, whatever its name. Subfolders and symbolic\n"
               "links are left alone.\n\nExample:\n  gpuio clean /mnt/nvme0 /mnt/nvme1\n",
    .flags = (const struct flag[]){{"dry-run", NULL, "List the files, and remove nothing"},
                                   {"json", "FILE", "Write the list as JSON; - is stdout"},
                                   {0}},
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = clean,
};
