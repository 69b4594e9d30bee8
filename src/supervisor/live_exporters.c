#include "supervisor/live_exporters.h"

#include "live/status_snapshot.h"
#include "telemetry/recorder.h"

#include <stdlib.h>
#include <unistd.h>

struct live_exporters {
    const struct options *command;
    struct telemetry telemetry;
    int snapshot_fd;
    struct recorder *recorder; /* NULL until the first run, and without such files */
    struct error failure;
};

struct live_exporters *exporters_open(const struct options *command, struct error *error)
{
    if (command->nmon && command->telemetry == TOGGLE_OFF) {
        error_set(error, STATUS_USAGE, "--nmon writes the telemetry; leave out --telemetry off");
        return NULL;
    }
    struct live_exporters *exporters = xcalloc(1, sizeof *exporters);
    exporters->command = command;
    exporters->snapshot_fd = -1;
    json_t *frame = json_pack("{s:i, s:s}", "pid", getpid(), "stage", "preparation");
    snapshot_publish(&exporters->snapshot_fd, frame);
    json_decref(frame);
    return exporters;
}

struct telemetry *exporters_telemetry(struct live_exporters *exporters)
{
    return exporters->command->telemetry == TOGGLE_OFF ? NULL : &exporters->telemetry;
}

void exporters_begin_run(struct live_exporters *exporters, const struct gpu_inventory *inventory,
                         uint64_t step_ns)
{
    const struct recorder_paths paths = {exporters->command->nmon, exporters->command->prometheus};
    if (exporters->recorder || exporters->failure.status != STATUS_OK ||
        !(paths.nmon || paths.prometheus))
        return;
    exporters->recorder = recorder_open(paths, inventory, step_ns, &exporters->failure);
}

void exporters_add_sample(struct live_exporters *exporters, const json_t *sample)
{
    if (exporters->recorder)
        recorder_add(exporters->recorder, sample);
}

void exporters_show(struct live_exporters *exporters, const json_t *frame, bool is_measuring)
{
    snapshot_publish(&exporters->snapshot_fd, frame);
    if (exporters->recorder)
        recorder_show(exporters->recorder, is_measuring ? json_at(frame, "telemetry") : NULL,
                      is_measuring ? frame : NULL);
}

bool exporters_close(struct live_exporters *exporters, struct error *error)
{
    const bool failed = exporters->failure.status != STATUS_OK;
    if (failed)
        error_set(error, STATUS_FAILED, "%s", exporters->failure.text);
    const bool ok = !failed && (!exporters->recorder || recorder_close(exporters->recorder, error));
    if (exporters->snapshot_fd >= 0)
        close(exporters->snapshot_fd);
    telemetry_free(&exporters->telemetry);
    free(exporters);
    return ok;
}
