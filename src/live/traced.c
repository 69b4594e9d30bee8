#include "live/traced.h"

#include "base/clock.h"
#include "live/row.h"

#include <stdlib.h>

struct traced {
    pid_t pid;
    struct trace_live *live;
    uint64_t last_ns; /* 0 before the first frame */
    struct live_row total, gpus[TRACE_LIVE_GPUS];
};

struct traced *traced_open(pid_t pid, struct error *error)
{
    struct trace_live *live = trace_live_open(pid, error);
    if (!live)
        return NULL;
    struct traced *traced = xcalloc(1, sizeof *traced);
    traced->pid = pid;
    traced->live = live;
    return traced;
}

static json_t *count_calls(const struct trace_snapshot *snapshot)
{
    static const char *const apis[TRACE_APIS] = {[TRACE_POSIX] = "posix",
                                                 [TRACE_CUFILE] = "cufile",
                                                 [TRACE_CUFILE_BATCH] = "cufile_batch",
                                                 [TRACE_CUFILE_STREAM] = "cufile_stream",
                                                 [TRACE_ENGINE] = "engine"};
    json_t *calls = json_object();
    for (size_t api = 0; api < TRACE_APIS; api++) {
        const uint64_t count =
            snapshot->by_api[api][TRACE_READ] + snapshot->by_api[api][TRACE_WRITE];
        if (count)
            json_object_set_new(calls, apis[api], json_count(count));
    }
    json_object_set_new(calls, "open", json_count(snapshot->by_op[TRACE_OPEN]));
    json_object_set_new(calls, "sync", json_count(snapshot->by_op[TRACE_SYNC]));
    json_object_set_new(calls, "register", json_count(snapshot->by_op[TRACE_REGISTER]));
    return calls;
}

static json_t *what_is_missing(const struct trace_snapshot *snapshot)
{
    if (!snapshot->filters && !snapshot->dropped)
        return json_null();
    return json_sprintf("the figures leave out %ju events that were neither slow nor failed, and "
                        "%ju that were dropped",
                        (uintmax_t)snapshot->filtered, (uintmax_t)snapshot->dropped);
}

static void step(struct live_row *row, const struct trace_flow flows[2], double seconds,
                 json_t *out)
{
    live_row_step(row, (const struct trace_flow *const[]){&flows[TRACE_READ], &flows[TRACE_WRITE]},
                  seconds, out);
}

json_t *traced_frame(struct traced *traced)
{
    const struct trace_snapshot *snapshot = trace_live_snapshot(traced->live);
    const double seconds = traced->last_ns && snapshot->running
                               ? to_seconds(snapshot->elapsed_ns - traced->last_ns)
                               : 0;
    traced->last_ns = snapshot->elapsed_ns;
    json_t *frame =
        json_pack("{s:i, s:o, s:s, s:f, s:o, s:o, s:[], s:[]}", "pid", traced->pid, "label",
                  json_text(snapshot->command), "stage", snapshot->running ? "traced" : "finished",
                  "seconds", to_seconds(snapshot->elapsed_ns), "note", what_is_missing(snapshot),
                  "calls", count_calls(snapshot), "jobs", "gpus");
    step(&traced->total, snapshot->total, seconds, frame);
    live_row_add_histograms(&traced->total, frame);
    for (int i = 0; i < TRACE_LIVE_GPUS; i++) {
        if (!snapshot->gpus[i])
            continue;
        json_t *gpu = json_pack("{s:i}", "index", i);
        step(&traced->gpus[i], snapshot->gpus[i], seconds, gpu);
        json_array_append_new(json_at(frame, "gpus"), gpu);
    }
    return frame;
}

void traced_close(struct traced *traced)
{
    if (!traced)
        return;
    trace_live_close(traced->live);
    live_row_free(&traced->total);
    for (size_t i = 0; i < TRACE_LIVE_GPUS; i++)
        live_row_free(&traced->gpus[i]);
    free(traced);
}
