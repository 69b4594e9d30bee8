#include "base/arith.h"
#include "base/memory_text.h"
#include "base/terminal.h"
#include "dialect/jobfile.h"
#include "metrics/ranking.h"
#include "mpi/mpi.h"
#include "procedure/sweep.h"
#include "procedure/tune_space.h"
#include "report/sweep_text.h"
#include "result/result.h"
#include "summary/gates.h"

#include <math.h>
#include <stdlib.h>

/* The least ratio between two short runs that counts as a gain, and not as noise. */
static const double GAIN = 1.03;
enum { CONFIRMING_RUNS = 3, FINALIST_LIMIT = 3, HALVING_LIMIT = 10, DOUBLING_LIMIT = 30 };

struct step {
    const struct point *point;
    const json_t *measured;
    const json_t *again; /* its second measurement; NULL if it has none */
    double scale;        /* of the rate, where that is searched */
};

/* The state of one search. */
struct tuner {
    struct driver *driver;
    struct tries *tries;
    struct plan *plan;
    struct step *steps;
    size_t step_count;
    const json_t *first_run;   /* the first point that ran; the others keep to its sizes */
    const struct step *winner; /* NULL while no second measurement has passed */
};

struct position {
    size_t threads, depth;
};

static const struct direction {
    int threads, depth;
    unsigned miss_limit; /* a walk ends after this many steps in a row without a gain */
} directions[] = {
    {0, 1, 2},
    {1, 0, 2},
    /* The same requests in flight on more threads, which a bound on latency may still allow. */
    {1, -1, 1},
};

/* A run changes its point, so each gets a copy. */
static struct point copy_point(const struct tuner *tuner, const struct point *original)
{
    struct point point = *original;
    point.jobs = arena_alloc(&tuner->plan->arena, point.job_count, sizeof *point.jobs);
    for (size_t i = 0; i < point.job_count; i++) {
        struct job *job = &point.jobs[i];
        *job = original->jobs[i];
        if (tuner->first_run && !job->options.model)
            job->options.size_bytes = job->asked.size_bytes = (uint64_t)json_integer_value(
                json_at(json_array_get(json_at(tuner->first_run, "jobs"), i), "options/size"));
    }
    return point;
}

/* NULL once the search has stopped. */
static const json_t *run_point(struct tuner *tuner, struct point point)
{
    struct plan plan = {.command = tuner->plan->command, .points = &point, .point_count = 1};
    const json_t *measured = driver_step(tuner->driver, &plan, tuner->tries);
    plan_free(&plan);
    if (tuner->driver->stopped)
        return NULL;
    if (!tuner->first_run && result_outcome(measured) == OUTCOME_OK)
        tuner->first_run = measured;
    return measured;
}

/* NULL where the grid has no point. */
static const json_t *measure(struct tuner *tuner, const struct search_grid *grid,
                             struct position at)
{
    const struct point *point = at.threads < grid->thread_rungs && at.depth < grid->depth_rungs
                                    ? *search_cell(grid, at.threads, at.depth)
                                    : NULL;
    if (!point)
        return NULL;
    for (size_t i = 0; i < tuner->step_count; i++)
        if (tuner->steps[i].point == point)
            return tuner->steps[i].measured;
    const json_t *measured = run_point(tuner, copy_point(tuner, point));
    if (measured)
        *ARENA_PUSH(&tuner->plan->arena, tuner->steps, tuner->step_count) =
            (struct step){.point = point, .measured = measured};
    return measured;
}

static bool is_dead_end(const struct tuner *tuner, const json_t *measured)
{
    return !measured || result_outcome(measured) != OUTCOME_OK ||
           gates_fail_at_any_higher_load(measured, point_options(tuner->plan->points));
}

/* Returns whether it moved `best`. */
static bool walk(struct tuner *tuner, const struct search_grid *grid,
                 const struct direction *direction, struct position *best)
{
    bool moved = false;
    struct position at = *best;
    for (unsigned misses = 0; misses < direction->miss_limit;) {
        at.threads += (size_t)direction->threads;
        at.depth += (size_t)direction->depth; /* below 0 it wraps, and so leaves the grid */
        const json_t *measured = measure(tuner, grid, at);
        if (is_dead_end(tuner, measured))
            break;
        misses++;
        if (point_merit(measured) > point_merit(measure(tuner, grid, *best)) * GAIN) {
            *best = at;
            moved = true;
            misses = 0;
        }
    }
    return moved;
}

static void climb(struct tuner *tuner, const struct search_grid *grid)
{
    size_t first = 0;
    while (!grid->cells[first])
        first++;
    struct position best = {first / grid->depth_rungs, first % grid->depth_rungs};
    for (bool moved = !is_dead_end(tuner, measure(tuner, grid, best)); moved;) {
        moved = false;
        for (size_t i = 0; i < COUNT_OF(directions); i++)
            moved |= walk(tuner, grid, &directions[i], &best);
    }
}

static struct step *next_finalist(const struct tuner *tuner)
{
    struct step *best = NULL;
    for (size_t i = 0; i < tuner->step_count; i++) {
        struct step *step = &tuner->steps[i];
        if (!step->again && point_qualifies(step->measured) &&
            (!best || point_merit(step->measured) > point_merit(best->measured)))
            best = step;
    }
    return best;
}

static const json_t *confirm(struct tuner *tuner, const struct step *step)
{
    struct point point = copy_point(tuner, step->point);
    point.name = arena_printf(&tuner->plan->arena, "%s again", point.name);
    for (struct job *job = point.jobs; job < point.jobs + point.job_count; job++)
        job->options.repeat = job->asked.repeat = MAX(job->asked.repeat, CONFIRMING_RUNS);
    return run_point(tuner, point);
}

/* The highest of many short runs is partly luck, so it is measured again. If it then fails a gate
 * or falls behind the next, that one gets its turn. */
static void choose_winner(struct tuner *tuner)
{
    for (unsigned passed = 0; passed < FINALIST_LIMIT && !tuner->driver->stopped;) {
        struct step *step = next_finalist(tuner);
        const double lead = tuner->winner ? point_merit(tuner->winner->again) : 0;
        if (!step || point_merit(step->measured) <= lead * GAIN)
            return;
        const json_t *measured = step->again = confirm(tuner, step);
        if (!measured || !point_qualifies(measured))
            continue;
        passed++;
        if (point_merit(measured) > lead)
            tuner->winner = step;
    }
}

/* Rounds to `digits` digits of `base` after the first, so that the rate is short to type. */
static uint64_t scale_rate(uint64_t rate, double scale, double base, int digits)
{
    const double scaled = fmax((double)rate * scale, 1);
    const double unit = pow(base, fmax(floor(log(scaled) / log(base)) - digits, 0));
    return rate ? (uint64_t)(round(scaled / unit) * unit) : 0;
}

/* Measures the point with every rate scaled, and with a gate that fails if it is saturated. */
static const json_t *try_rate(struct tuner *tuner, const struct point *original, double scale)
{
    struct arena *arena = &tuner->plan->arena;
    struct point *point = arena_alloc(arena, 1, sizeof *point);
    *point = copy_point(tuner, original);
    struct error unused;
    for (struct job *job = point->jobs; job < point->jobs + point->job_count; job++) {
        job->asked.rate_iops = scale_rate(job->asked.rate_iops, scale, 10, 2);
        job->asked.rate_bytes = scale_rate(job->asked.rate_bytes, scale, 2, 7);
        option_set(&job->asked, option_find("fail-on", &unused), warning_codes[WARNING_SATURATED],
                   arena, &unused);
        job->options = job->asked;
    }
    const struct options *first = point_options(point);
    point->name = first->rate_iops ? arena_printf(arena, "%s rate_iops=%ju", point->name,
                                                  (uintmax_t)first->rate_iops)
                                   : arena_printf(arena, "%s rate_bytes=%s", point->name,
                                                  spell_size(first->rate_bytes).text);
    const json_t *measured = run_point(tuner, copy_point(tuner, point));
    if (measured)
        *ARENA_PUSH(arena, tuner->steps, tuner->step_count) =
            (struct step){.point = point, .measured = measured, .scale = scale};
    return measured;
}

static bool rate_is_too_high(const struct tuner *tuner, const json_t *measured)
{
    return result_outcome(measured) == OUTCOME_OK &&
           (is_dead_end(tuner, measured) || point_is_saturated(measured));
}

/* Doubles or halves the rate until one passes and another fails, and then bisects. `fails` is a
 * scale known to be too high, or infinite. */
static void bracket_rate(struct tuner *tuner, const struct point *point, double fails)
{
    double passes = 0;
    for (double scale = isinf(fails) ? 1 : fails / 2;
         scale >= exp2(-HALVING_LIMIT) && scale <= exp2(DOUBLING_LIMIT) && fails > passes * GAIN;) {
        const json_t *measured = try_rate(tuner, point, scale);
        if (!measured || result_outcome(measured) != OUTCOME_OK)
            return;
        *(rate_is_too_high(tuner, measured) ? &fails : &passes) = scale;
        scale = passes == 0 ? fails / 2 : isinf(fails) ? passes * 2 : sqrt(passes * fails);
    }
}

/* Infinite if no second measurement found its rate too high. */
static double lowest_refuted_scale(const struct tuner *tuner)
{
    double lowest = INFINITY;
    for (size_t i = 0; i < tuner->step_count; i++)
        if (tuner->steps[i].again && rate_is_too_high(tuner, tuner->steps[i].again))
            lowest = fmin(lowest, tuner->steps[i].scale);
    return lowest;
}

/* The rates that passed may all fail when measured again, after a stall or once a cache is full.
 * That says nothing of lower ones, so the search goes on below them. */
static void search_rate(struct tuner *tuner, const struct point *point)
{
    for (double fails = INFINITY;;) {
        bracket_rate(tuner, point, fails);
        choose_winner(tuner);
        const double refuted = lowest_refuted_scale(tuner);
        if (tuner->winner || refuted >= fails)
            return;
        fails = refuted;
    }
}

static void announce(const struct searches *searches, bool dry_run)
{
    const struct search *search = searches->items;
    struct error space = {0};
    for (size_t i = 0; i < search->grid_count && search->grids[i].engine; i++)
        error_append(&space, "%s%s", i ? ", " : "engine ", search->grids[i].engine);
    const char *const ladders[] = {searches->threads, searches->depths,
                                   search->of_rate ? "the rate" : NULL};
    for (size_t i = 0; i < COUNT_OF(ladders); i++)
        if (ladders[i])
            error_append(&space, "%s%s", space.text[0] ? "; " : "", ladders[i]);
    if (search->grid_count && mpi_is_root())
        terminal_say(STYLE_DIM, "note", "tuning %s%s", space.text,
                     dry_run ? ". The search starts from these points" : "");
}

static json_t *command_text(const struct point *point)
{
    struct memory_text line;
    FILE *out = memory_text_open(&line);
    if (!mpi_is_alone())
        fprintf(out, "mpirun -np %u ", mpi_place()->ranks);
    jobfile_print_command(point, mpi_is_alone() ? "gpuio" : "gpuio-mpi", out);
    char *text = memory_text_close(&line);
    text[line.size_bytes - 1] = '\0';
    json_t *command = json_text(text);
    free(text);
    return command;
}

/* The search's element of the result's `tune`. Its points start at index `first`. */
static json_t *describe_search(const struct tuner *tuner, const json_t *points, size_t first)
{
    json_t *tried = json_array(), *best = json_null();
    for (size_t i = first; i < json_array_size(points); i++) {
        const json_t *point = json_array_get(points, i);
        json_array_append_new(tried, json_count(i));
        if (!tuner->winner || point != tuner->winner->again)
            continue;
        const struct point asked = copy_point(tuner, tuner->winner->point);
        best = json_pack("{s:o, s:O, s:o, s:o}", "point", json_count(i), "name",
                         json_at(point, "name"), "bytes_per_second",
                         json_measure(point_throughput(point)), "command", command_text(&asked));
    }
    return json_pack("{s:o, s:o}", "points", tried, "winner", best);
}

/* Reports the failed gates of the nearest miss: the fastest point, or the last rate tried. */
static void explain_no_winner(struct driver *driver, bool of_rate, const json_t *points,
                              size_t first)
{
    const json_t *nearest = NULL;
    for (size_t i = first; i < json_array_size(points); i++) {
        const json_t *point = json_array_get(points, i);
        if (json_array_size(json_at(point, "gates")) && !point_qualifies(point) &&
            (!nearest || of_rate || point_throughput(point) > point_throughput(nearest)))
            nearest = point;
    }
    if (gates_explain(nearest, "--tune found no point that passes; ", driver->error))
        driver->status = MAX(driver->status, STATUS_GATE);
}

static void run_search(struct tuner *tuner, const struct search *search)
{
    struct driver *driver = tuner->driver;
    const json_t *points = json_at(driver->result, "points");
    const size_t first = json_array_size(points);
    if (search->grid_count == 0) { /* adds the point as skipped, with its reason */
        run_point(tuner, copy_point(tuner, search->sample));
    } else if (search->of_rate) {
        search_rate(tuner, search->sample);
    } else {
        for (size_t i = 0; i < search->grid_count; i++)
            climb(tuner, &search->grids[i]);
        choose_winner(tuner);
    }
    json_array_append_new(json_at(driver->result, "tune"), describe_search(tuner, points, first));
    if (!tuner->winner && !driver->stopped)
        explain_no_winner(driver, search->of_rate, points, first);
}

void tune_run_searches(struct driver *driver, struct plan *plan, bool has_gpu)
{
    const struct searches searches = search_list(plan, has_gpu);
    size_t grids = 0;
    for (size_t i = 0; i < searches.count; i++)
        grids += searches.items[i].grid_count;
    if (grids == 0) { /* no point can run, and the session's refusal says why */
        driver_step(driver, plan, NULL);
        return;
    }
    announce(&searches, plan->command.dry_run);
    json_object_set_new(driver->result, "tune", json_array());
    struct tries tries = {0};
    for (size_t i = 0; i < searches.count && !driver->stopped; i++)
        run_search(&(struct tuner){.driver = driver, .tries = &tries, .plan = plan},
                   &searches.items[i]);
    if (!tries.any_ran) { /* a result without points is not saved */
        json_array_clear(json_at(driver->result, "points"));
        driver_stop(driver, &tries.skip_reason);
    }
}

void tune_procedure(struct driver *driver, void *input)
{
    struct sweep *sweep = input;
    struct error error;
    const struct placer *placer = session_placer(driver->session, sweep->plan, &error);
    if (placer)
        tune_run_searches(driver, sweep->plan, mpi_min("has gpu", placer_has_gpu(placer)) == 1);
    else
        driver_stop(driver, &error);
    sweep_print(sweep, driver->result, sweep_text_print);
}
