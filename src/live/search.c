#include "live/search.h"

#include "base/file.h"
#include "base/units.h"
#include "live/status_snapshot.h"
#include "trace/live.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool has_figures(pid_t pid)
{
    struct error unused;
    json_t *frame = snapshot_read(pid);
    struct trace_live *live = frame ? NULL : trace_live_open(pid, &unused);
    const bool has = frame || live;
    json_decref(frame);
    trace_live_close(live);
    return has;
}

/* 0 if the process has gone. */
static json_int_t parent_of(pid_t pid)
{
    char line[256];
    file_read_line(line, sizeof line, "/proc/%d/stat", pid);
    const char *name_end = strrchr(line, ')');
    return name_end && strlen(name_end) > 4 ? strtol(name_end + strlen(") S "), NULL, 10) : 0;
}

static json_t *command_of(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/cmdline", pid);
    struct error unused;
    size_t size_bytes = 0;
    char *words = file_read(path, 4 * MIB, &size_bytes, &unused);
    for (size_t i = 0; i + 1 < size_bytes; i++)
        if (!words[i])
            words[i] = ' ';
    json_t *command = json_text(words);
    free(words);
    return command;
}

json_t *live_search(void)
{
    json_t *all = json_array(), *roots = json_array(), *process = NULL, *other = NULL;
    DIR *folder = opendir("/proc");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && pid != getpid() && has_figures(pid))
            json_array_append_new(all, json_pack("{s:i, s:I, s:o}", "pid", pid, "parent",
                                                 parent_of(pid), "command", command_of(pid)));
    }
    if (folder)
        closedir(folder);
    size_t i = 0, j = 0;
    json_array_foreach(all, i, process) {
        bool is_child = false;
        json_array_foreach(all, j, other)
            is_child |= json_equal(json_at(other, "pid"), json_at(process, "parent"));
        if (!is_child)
            json_array_append(roots, process);
    }
    json_decref(all);
    return roots;
}
