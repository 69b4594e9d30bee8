#include "supervisor/live_exporters.h"

#include "live/status_snapshot.h"
#include "telemetry/recorder.h"

#include <stdlib.h>
#include <unistd.h>

struct outlets {
    const struct options *command;
    struct telemetry telemetry;
    int bulletin_fd;
    struct recorder *recorder; /* NULL until the first run, and without such files */
    struct error failure;
};

struct outlets *outlets_open(const struct options *command, struct error *error)
{
    if (command->nmon && command->telemetry == TOGGLE_OFF) {
        error_set(error, STATUS_USAGE, "--nmon writes the telemetry; leave out --telemetry off");
        return NULL;
    }
    struct outlets *outlets = xcalloc(1, sizeof *outlets);
    outlets->command = command;
    outlets->bulletin_fd = -1;
    json_t *frame = json_pack("{s:i, s:s}", "pid", getpid(), "stage", "preparation");
    bulletin_post(&outlets->bulletin_fd, frame);
    json_decref(frame);
    return outlets;
}

struct telemetry *outlets_telemetry(struct outlets *outlets)
{
    return outlets->command->telemetry == TOGGLE_OFF ? NULL : &outlets->telemetry;
}

void outlets_begin_run(struct outlets *outlets, const struct gpu_inventory *inventory,
                       uint64_t step_ns)
{
    const struct recorder_paths paths = {outlets->command->nmon, outlets->command->prometheus};
    if (outlets->recorder || outlets->failure.status != STATUS_OK ||
        !(paths.nmon || paths.prometheus))
        return;
    outlets->recorder = recorder_open(paths, inventory, step_ns, &outlets->failure);
}

void outlets_add_sample(struct outlets *outlets, const json_t *sample)
{
    if (outlets->recorder)
        recorder_add(outlets->recorder, sample);
}

void outlets_show(struct outlets *outlets, const json_t *frame, bool is_measuring)
{
    bulletin_post(&outlets->bulletin_fd, frame);
    if (outlets->recorder)
        recorder_show(outlets->recorder, is_measuring ? json_at(frame, "telemetry") : NULL,
                      is_measuring ? frame : NULL);
}

bool outlets_close(struct outlets *outlets, struct error *error)
{
    const bool failed = outlets->failure.status != STATUS_OK;
    if (failed)
        error_set(error, STATUS_FAILED, "%s", outlets->failure.text);
    const bool ok = !failed && (!outlets->recorder || recorder_close(outlets->recorder, error));
    if (outlets->bulletin_fd >= 0)
        close(outlets->bulletin_fd);
    telemetry_free(&outlets->telemetry);
    free(outlets);
    return ok;
}
