#include "analyze/perfetto.h"

#include "analyze/names.h"
#include "base/arith.h"
#include "base/json.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    OVERVIEW_PID = 1,
    RATE_STEPS = 1000,
    STEP_REQUESTS = 10,
    RESERVED_SHARE = 10, /* of the limit: a tenth for failures, and a tenth for the slowest */
};

struct timeline {
    const struct analysis *analysis;
    FILE *out;
    const char *separator;
    json_t *process_numbers;
    size_t track_count, drawn;
    /* What may still be drawn, where not everything fits. */
    size_t failures_left, slow_left, *phase_left;
    uint64_t slow_ns;
};

/* Slices of one track must not overlap, so a thread gets a lane for each request in flight. */
struct lanes {
    size_t thread, pid, count, last;
    struct lane {
        uint64_t free_ns;
        size_t tid;
    } * items;
};

static void emit(struct timeline *timeline, json_t *event)
{
    fputs(timeline->separator, timeline->out);
    json_dumpf(event, timeline->out, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(event);
    timeline->separator = ",\n";
}

static json_t *microseconds(uint64_t ns)
{
    return ns % NS_PER_US ? json_real((double)ns / (double)NS_PER_US) : json_count(ns / NS_PER_US);
}

static void name_track(struct timeline *timeline, const char *kind, size_t pid, size_t tid,
                       const char *name)
{
    emit(timeline, json_pack("{ss ss so so s{so}}", "ph", "M", "name", kind, "pid", json_count(pid),
                             "tid", json_count(tid), "args", "name", json_text(name)));
}

/* Processes are numbered anew, since two hosts may use one pid. */
static size_t find_process(struct timeline *timeline, size_t thread)
{
    const struct name name = name_process(timeline->analysis, thread);
    const json_t *known = json_object_get(timeline->process_numbers, name.text);
    if (known)
        return (size_t)json_integer_value(known);
    const size_t pid = ++timeline->track_count;
    json_object_set_new_nocheck(timeline->process_numbers, name.text, json_count(pid));
    name_track(timeline, "process_name", pid, pid, *name.text ? name.text : "program");
    return pid;
}

static size_t take_lane(struct timeline *timeline, struct lanes *lanes,
                        const struct trace_event *event)
{
    size_t tried = 0;
    for (; tried < lanes->count && lanes->items[lanes->last].free_ns > event->start_ns; tried++)
        lanes->last = (lanes->last + 1) % lanes->count;
    if (tried == lanes->count) {
        if (!lanes->count)
            lanes->pid = find_process(timeline, lanes->thread);
        lanes->last = lanes->count++;
        lanes->items = xreallocarray(lanes->items, lanes->count, sizeof *lanes->items);
        lanes->items[lanes->last].tid = ++timeline->track_count;
        char name[64];
        const int length = snprintf(name, sizeof name, "thread %" PRIu32,
                                    timeline->analysis->trace->threads[lanes->thread].tid);
        if (lanes->last)
            snprintf(name + length, sizeof name - (size_t)length, " lane %zu", lanes->count);
        name_track(timeline, "thread_name", lanes->pid, timeline->track_count, name);
    }
    lanes->items[lanes->last].free_ns = event_end_ns(event);
    return lanes->items[lanes->last].tid;
}

static json_t *describe_arguments(const struct analysis *analysis, const struct trace_event *event)
{
    json_t *arguments = json_object();
    if (name_file(analysis, event))
        json_object_set_new(arguments, "file", json_text(name_file(analysis, event)));
    if (event_is_request(event))
        json_object_set_new(arguments, "offset", json_count(event->offset_bytes));
    if (event->size_bytes)
        json_object_set_new(arguments, "size", json_count(event->size_bytes));
    if (event->gpu >= 0)
        json_object_set_new(arguments, "gpu", json_integer(event->gpu));
    if (event->result < 0)
        json_object_set_new(arguments, "error", json_text(name_error(event->result).text));
    else if (event_is_request(event) && event_moved_bytes(event) != event->size_bytes)
        json_object_set_new(arguments, "moved", json_integer(event->result));
    return arguments;
}

static void draw_call(struct timeline *timeline, struct lanes *lanes,
                      const struct trace_event *event)
{
    const struct analysis *analysis = timeline->analysis;
    const size_t tid = take_lane(timeline, lanes, event);
    json_t *slice =
        json_pack("{ss ss+ ss so so so so}", "ph", event_is_timed(event) ? "X" : "i", "name",
                  op_names[event->op], event->result < 0 ? " failed" : "", "cat",
                  analysis->native ? api_names[event->api] : "io", "pid", json_count(lanes->pid),
                  "tid", json_count(tid), "ts", microseconds(event->start_ns), "args",
                  describe_arguments(analysis, event));
    /* Fractions of a microsecond are rounded on reading, which could make neighbours overlap. */
    const bool shortened = event->duration_ns && !analysis->trace->resolution_ns;
    if (event_is_timed(event))
        json_object_set_new(slice, "dur", microseconds(event->duration_ns - shortened));
    else
        json_object_set_new(slice, "s", json_string("t"));
    emit(timeline, slice);
    timeline->drawn++;
}

static bool take(size_t *left)
{
    const bool any = *left > 0;
    *left -= any;
    return any;
}

/* When each phase's share of the limit is used up. */
static uint64_t window_end_ns(const struct analysis *analysis, size_t phase, size_t share)
{
    const struct phase *own = &analysis->phases[phase];
    return own->end - own->begin > share ? analysis->requests[own->begin + share].event->start_ns
                                         : UINT64_MAX;
}

static void draw_thread(struct timeline *timeline, size_t number, size_t share)
{
    const struct analysis *analysis = timeline->analysis;
    const struct trace_thread *thread = &analysis->trace->threads[number];
    struct lanes lanes = {.thread = number};
    size_t phase = 0;
    for (size_t i = 0; i < thread->event_count; i++) {
        const struct trace_event *event = &thread->events[i];
        while (phase + 1 < analysis->phase_count &&
               event->start_ns >= analysis->phases[phase + 1].start_ns)
            phase++;
        const bool early =
            !analysis->phase_count || event->start_ns <= window_end_ns(analysis, phase, share);
        if (!timeline->phase_left || (early && take(&timeline->phase_left[phase])) ||
            (event->result < 0 && take(&timeline->failures_left)) ||
            (event_time_ns(event) > timeline->slow_ns && take(&timeline->slow_left)))
            draw_call(timeline, &lanes, event);
    }
    free(lanes.items);
}

/* The least latency above which `count` calls at most lie. */
static uint64_t find_slow_ns(const struct trace *trace, size_t count)
{
    uint64_t buckets[HISTOGRAM_BUCKETS] = {0}, longest_ns[HISTOGRAM_BUCKETS] = {0};
    for (size_t i = 0; i < trace->thread_count; i++) {
        for (size_t k = 0; k < trace->threads[i].event_count; k++) {
            const uint64_t ns = event_time_ns(&trace->threads[i].events[k]);
            buckets[histogram_bucket(ns)]++;
            longest_ns[histogram_bucket(ns)] = MAX(longest_ns[histogram_bucket(ns)], ns);
        }
    }
    size_t bucket = HISTOGRAM_BUCKETS - 1;
    for (uint64_t seen = buckets[bucket]; bucket && seen <= count;)
        seen += buckets[--bucket];
    return longest_ns[bucket];
}

/* A request's bytes are spread over the time that it took. */
static void spread_bytes(double *steps, uint64_t step_ns, uint64_t origin_ns,
                         const struct trace_event *event)
{
    const double bytes = (double)event_moved_bytes(event);
    uint64_t at_ns = event->start_ns - origin_ns;
    const uint64_t end_ns = event_end_ns(event) - origin_ns;
    if (at_ns == end_ns)
        steps[at_ns / step_ns] += bytes;
    for (uint64_t step = at_ns / step_ns; at_ns < end_ns; step++) {
        const uint64_t next_ns = MIN((step + 1) * step_ns, end_ns);
        steps[step] += bytes * (double)(next_ns - at_ns) / (double)event->duration_ns;
        at_ns = next_ns;
    }
}

static void draw_rates(struct timeline *timeline, uint64_t origin_ns, uint64_t span_ns)
{
    const struct analysis *analysis = timeline->analysis;
    const size_t count = MIN(RATE_STEPS, analysis->request_count / STEP_REQUESTS + 1);
    const uint64_t step_ns = MAX(span_ns / count + 1, 10 * analysis->trace->resolution_ns);
    double steps[DIRECTIONS][RATE_STEPS + 1] = {{0}};
    for (size_t i = 0; i < analysis->request_count; i++) {
        const struct trace_event *event =
            request_event(analysis->requests, i, analysis->request_count);
        spread_bytes(steps[event->op], step_ns, origin_ns, event);
    }
    const double scale = (double)NS_PER_SECOND / (double)step_ns / (double)MIB;
    for (size_t i = 0; i <= span_ns / step_ns + 1; i++)
        emit(timeline,
             json_pack("{ss ss si so s{sf sf}}", "ph", "C", "name", "MiB/s", "pid", OVERVIEW_PID,
                       "ts", microseconds(origin_ns + i * step_ns), "args", "read",
                       steps[TRACE_READ][i] * scale, "write", steps[TRACE_WRITE][i] * scale));
}

static void draw_overview(struct timeline *timeline)
{
    const struct analysis *analysis = timeline->analysis;
    name_track(timeline, "thread_name", OVERVIEW_PID, OVERVIEW_PID, "phases");
    uint64_t last_ns = 0;
    for (size_t i = 0; i < analysis->phase_count; i++) {
        const struct phase *phase = &analysis->phases[i];
        const uint64_t next_ns = i + 1 < analysis->phase_count ? phase[1].start_ns : UINT64_MAX;
        const uint64_t start_us = phase->start_ns / NS_PER_US;
        emit(timeline,
             json_pack("{ss ss+ ss si si so so}", "ph", "X", "name", name_kind(&phase->profile),
                       " phase", "cat", "phase", "pid", OVERVIEW_PID, "tid", OVERVIEW_PID, "ts",
                       json_count(start_us), "dur",
                       json_count(MIN(phase->end_ns, next_ns) / NS_PER_US - start_us)));
        last_ns = MAX(last_ns, phase->end_ns);
    }
    draw_rates(timeline, analysis->phases[0].start_ns, last_ns - analysis->phases[0].start_ns);
}

/* Returns the requests that each phase may draw from its start. */
static size_t share_out(struct timeline *timeline, size_t limit, size_t call_count)
{
    const struct analysis *analysis = timeline->analysis;
    const size_t phases = MAX(analysis->phase_count, 1);
    timeline->failures_left = timeline->slow_left = limit / RESERVED_SHARE;
    timeline->slow_ns = find_slow_ns(analysis->trace, timeline->slow_left);
    timeline->phase_left = xcalloc(phases, sizeof *timeline->phase_left);
    const size_t share = (limit - 2 * timeline->slow_left) / phases;
    for (size_t i = 0; i < phases; i++)
        timeline->phase_left[i] = share;
    return (size_t)((double)share * (double)analysis->request_count / (double)call_count);
}

char *perfetto_write(const struct analysis *analysis, size_t limit, FILE *out)
{
    const struct trace *trace = analysis->trace;
    struct timeline timeline = {.analysis = analysis,
                                .out = out,
                                .separator = "\n",
                                .process_numbers = json_object(),
                                .track_count = OVERVIEW_PID};
    size_t call_count = 0;
    for (size_t i = 0; i < trace->thread_count; i++)
        call_count += trace->threads[i].event_count;
    const size_t share = call_count > limit ? share_out(&timeline, limit, call_count) : SIZE_MAX;
    fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", out);
    if (analysis->whole && analysis->phase_count)
        draw_overview(&timeline);
    for (size_t i = 0; i < trace->thread_count; i++)
        draw_thread(&timeline, i, share);
    char *omission = timeline.drawn == call_count
                         ? NULL
                         : xasprintf("the timeline has %zu of %zu calls: the first of each phase, "
                                     "and up to %zu each of the failed and the slowest",
                                     timeline.drawn, call_count, limit / RESERVED_SHARE);
    /* In the top track's name, where it cannot be missed. */
    char *title = xasprintf("gpuio%s%s%s", omission ? ": " : "", omission ? omission : "",
                            trace->dropped || !analysis->whole ? " (the trace lacks calls)" : "");
    name_track(&timeline, "process_name", OVERVIEW_PID, OVERVIEW_PID, title);
    emit(&timeline, json_pack("{ss ss ss ss si si si}", "ph", "i", "s", "p", "cat", "note", "name",
                              title, "pid", OVERVIEW_PID, "tid", OVERVIEW_PID, "ts", 0));
    fprintf(out, "\n],\"otherData\":{\"calls\":%zu,\"left_out\":%zu}}\n", call_count,
            call_count - timeline.drawn);
    free(title);
    free(timeline.phase_left);
    json_decref(timeline.process_numbers);
    return omission;
}
