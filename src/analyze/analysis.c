#include "analyze/analysis.h"

#include "analyze/heap.h"
#include "base/arith.h"
#include "base/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MEMBERSHIPS = GROUPS + 2,
    TOLERATED_DROPS_PERCENT = 1,
    LOOK_AHEAD = 8,
    CACHED_PROFILES = 64
};

static void count_failure(struct analysis *analysis, json_t *numbers,
                          const struct trace_event *event)
{
    const int64_t key[] = {event->result, event->op, event->api};
    json_t *number = json_object_getn(numbers, (const char *)key, sizeof key);
    if (!number) {
        number = json_count(analysis->failure_count);
        json_object_setn_new_nocheck(numbers, (const char *)key, sizeof key, number);
        ARENA_PUSH(&analysis->arena, analysis->failures, analysis->failure_count)->first = event;
    }
    struct failure *failure = &analysis->failures[json_integer_value(number)];
    failure->count++;
    if (event->start_ns < failure->first->start_ns)
        failure->first = event;
}

static void count_calls(struct analysis *analysis, const struct trace_thread *thread,
                        json_t *failure_numbers)
{
    bool registered = false, used = false;
    for (size_t i = 0; i < thread->event_count; i++) {
        const struct trace_event *event = &thread->events[i];
        if (event->gpu >= (int)analysis->gpus_a_host)
            analysis->gpus_a_host = (size_t)event->gpu + 1;
        if (event->result < 0) {
            count_failure(analysis, failure_numbers, event);
            continue;
        }
        cost_add(&analysis->calls[event->api][event->op], event);
        if ((event->op == TRACE_OPEN || event->op == TRACE_CLOSE) && event->file != TRACE_NO_FILE) {
            uint64_t *size_bytes = &analysis->file_sizes_bytes[event->file];
            *size_bytes = MAX(*size_bytes, event->size_bytes);
        } else if (event->op == TRACE_REGISTER) {
            analysis->registration_rounds += registered && used;
            registered = true;
            used = false;
        } else if (event->op == TRACE_DEREGISTER ||
                   (event_is_request(event) && event_is_cufile(event))) {
            used = true;
        }
    }
}

static int most_frequent_first(const void *a, const void *b)
{
    const struct failure *first = a, *second = b;
    return (first->count < second->count) - (first->count > second->count);
}

static void survey_threads(struct analysis *analysis)
{
    const struct trace *trace = analysis->trace;
    json_t *host_numbers = json_object(), *failure_numbers = json_object();
    analysis->thread_hosts = arena_alloc(&analysis->arena, trace->thread_count, sizeof(uint32_t));
    analysis->file_sizes_bytes = arena_alloc(&analysis->arena, trace->file_count, sizeof(uint64_t));
    uint64_t event_count = 0;
    for (size_t i = 0; i < trace->thread_count; i++) {
        const char *host = trace->threads[i].host;
        if (!json_object_get(host_numbers, host)) {
            json_object_set_new_nocheck(host_numbers, host, json_count(analysis->host_count));
            *ARENA_PUSH(&analysis->arena, analysis->hosts, analysis->host_count) = host;
        }
        analysis->thread_hosts[i] =
            (uint32_t)json_integer_value(json_object_get(host_numbers, host));
        count_calls(analysis, &trace->threads[i], failure_numbers);
        event_count += trace->threads[i].event_count;
    }
    if (analysis->failure_count)
        qsort(analysis->failures, analysis->failure_count, sizeof *analysis->failures,
              most_frequent_first);
    analysis->whole = !trace->filtered && !trace->incomplete &&
                      trace->dropped <= event_count * TOLERATED_DROPS_PERCENT / 100;
    json_decref(host_numbers);
    json_decref(failure_numbers);
}

/* The profiles that a request belongs to, and how many they are. */
static inline size_t find_profiles(struct analysis *analysis, const struct heap_entry *place,
                                   struct profile *profiles[MEMBERSHIPS])
{
    size_t count = 0;
    profiles[count++] = &analysis->total;
    profiles[count++] = &analysis->phases[place->phase].profile;
    profiles[count++] = &analysis->profiles[GROUP_THREADS][place->thread];
    if (place->file != TRACE_NO_FILE)
        profiles[count++] = &analysis->profiles[GROUP_FILES][place->file];
    if (place->gpu >= 0) {
        const size_t first = analysis->thread_hosts[place->thread] * analysis->gpus_a_host;
        profiles[count++] = &analysis->profiles[GROUP_GPUS][first + (size_t)place->gpu];
    }
    return count;
}

static void land(struct analysis *analysis, const struct heap_entry *place)
{
    struct profile *profiles[MEMBERSHIPS];
    const size_t count = find_profiles(analysis, place, profiles);
    for (size_t i = 0; i < count; i++)
        profiles[i]->in_flight--;
}

/* Among many files or threads, a request would otherwise wait for a profile, then for its samples.
 * Inlined, or the compiler drops it as a call with no effect. */
static inline __attribute__((always_inline)) void prefetch(const struct analysis *analysis,
                                                           size_t index, enum group group)
{
    if (analysis->profile_counts[group] < CACHED_PROFILES ||
        index + 2 * LOOK_AHEAD >= analysis->request_count)
        return;
    const struct request *soon = &analysis->requests[index + LOOK_AHEAD],
                         *later = soon + LOOK_AHEAD;
    const uint32_t near = group == GROUP_FILES ? soon->event->file : soon->thread;
    const uint32_t far = group == GROUP_FILES ? later->event->file : later->thread;
    if (near == TRACE_NO_FILE || far == TRACE_NO_FILE)
        return;
    const struct profile *profiles = analysis->profiles[group];
    for (size_t at = 0; at < sizeof *profiles; at += 64)
        __builtin_prefetch((const char *)&profiles[far] + at);
    const struct tally *tally = &profiles[near].tallies[soon->event->op];
    if (tally->samples) {
        __builtin_prefetch(tally->samples + tally->ops);
    } else if (tally->spread) {
        const struct histogram *latency = &tally->spread->latency;
        __builtin_prefetch(latency);
        __builtin_prefetch(&latency->buckets[histogram_bucket(soon->event->duration_ns)]);
        __builtin_prefetch(&tally->spread->sizes[size_octave(soon->event->size_bytes)]);
    }
}

static void sweep_phase(struct analysis *analysis, struct phase *phase, struct heap *in_flight)
{
    for (size_t i = phase->begin; i < phase->end; i++) {
        const struct request *request = &analysis->requests[i];
        const struct trace_event *event = request_event(analysis->requests, i, phase->end);
        prefetch(analysis, i, GROUP_FILES);
        prefetch(analysis, i, GROUP_THREADS);
        for (; in_flight->count && in_flight->entries[0].ns <= event->start_ns; heap_pop(in_flight))
            land(analysis, &in_flight->entries[0]);
        const struct heap_entry place = {event_end_ns(event), request->thread, event->file,
                                         event->gpu, (uint32_t)(phase - analysis->phases)};
        struct profile *profiles[MEMBERSHIPS];
        profiles_add(profiles, find_profiles(analysis, &place, profiles), request);
        if (event->result >= 0 && event_time_ns(event))
            heap_push(in_flight, place);
        phase->end_ns = MAX(phase->end_ns, event_end_ns(event));
    }
}

void analysis_make(struct analysis *analysis, const struct trace *trace)
{
    /* The waits of a version 2 log are a plan, and no record of when things happened. */
    *analysis = (struct analysis){.trace = trace,
                                  .native = strcmp(trace->format, "gpuio") == 0,
                                  .clocked = strcmp(trace->format, "fio-iolog-2") != 0};
    struct arena *arena = &analysis->arena;
    survey_threads(analysis);
    analysis->requests = requests_collect(trace, &analysis->request_count);
    analysis->profile_counts[GROUP_FILES] = trace->file_count;
    analysis->profile_counts[GROUP_THREADS] = trace->thread_count;
    analysis->profile_counts[GROUP_GPUS] = analysis->host_count * analysis->gpus_a_host;
    for (size_t group = 0; group < GROUPS; group++)
        analysis->profiles[group] =
            arena_alloc(arena, analysis->profile_counts[group], sizeof(struct profile));
    if (analysis->clocked && analysis->whole)
        analysis->phases =
            phases_find(arena, analysis->requests, analysis->request_count, &analysis->phase_count);
    else if (analysis->request_count)
        *ARENA_PUSH(arena, analysis->phases, analysis->phase_count) = (struct phase){
            .end = analysis->request_count, .start_ns = analysis->requests[0].event->start_ns};
    struct heap in_flight = {0};
    for (size_t i = 0; i < analysis->phase_count; i++)
        sweep_phase(analysis, &analysis->phases[i], &in_flight);
    free(in_flight.entries);
}

void analysis_free(struct analysis *analysis)
{
    profile_free(&analysis->total);
    for (size_t group = 0; group < GROUPS; group++)
        for (size_t i = 0; i < analysis->profile_counts[group]; i++)
            profile_free(&analysis->profiles[group][i]);
    for (size_t i = 0; i < analysis->phase_count; i++)
        profile_free(&analysis->phases[i].profile);
    free(analysis->requests);
    arena_free(&analysis->arena);
}

double analysis_concurrency(const struct analysis *analysis, const struct profile *profile)
{
    const bool resolved =
        profile->request_ns >= profile_ops(profile) * analysis->trace->resolution_ns;
    return analysis->whole && !profile->untimed && profile->busy_ns && resolved
               ? (double)profile->request_ns / (double)profile->busy_ns
               : NAN;
}

struct cost analysis_calls(const struct analysis *analysis, enum trace_op op)
{
    struct cost sum = {0};
    for (size_t api = 0; api < TRACE_APIS; api++) {
        const struct cost *part = &analysis->calls[api][op];
        sum = (struct cost){sum.count + part->count, sum.bytes + part->bytes, sum.ns + part->ns,
                            sum.untimed + part->untimed};
    }
    return sum;
}
