#include "cli/run_flags.h"

#include "base/table.h"
#include "base/text.h"
#include "dialect/jobfile.h"

#include <string.h>

struct words {
    char **at, **end;
};

static bool value_follows(const struct words *words)
{
    return words->at < words->end && !starts_with(*words->at, "--");
}

/* As "on" does, and the sweep "on,off". */
static bool starts_with_boolean(struct arena *arena, const char *word)
{
    bool truth = false;
    struct error unused;
    return parse_boolean(arena_printf(arena, "%.*s", (int)strcspn(word, ","), word), &truth,
                         &unused);
}

static bool take_option(struct recipe *recipe, struct words *words, struct error *error)
{
    char *value = arena_printf(&recipe->arena, "%s", *words->at++);
    const char *origin = strsep(&value, "="), *key = origin + strspn(origin, "-");
    const struct option_row *row = option_find(key, error);
    if (!row) {
        error_prefix(error, "%s", origin);
        return false;
    }
    if (!starts_with(origin, "--"))
        return fail(error, STATUS_USAGE, "%s: options take two dashes, as in --%s", origin,
                    row->name);
    /* `--verify on` is taken as `--verify=on`, and not as the name of a job file. */
    if (!value && value_follows(words) &&
        (row->type != OPTION_FLAG || starts_with_boolean(&recipe->arena, *words->at)))
        value = *words->at++;
    if (!value && row->type != OPTION_FLAG)
        return fail(error, STATUS_USAGE, "%s needs a value: --%s %s", origin, row->name,
                    row->value_name);
    bool ok = recipe_set(recipe, &recipe->flags, key, value ? value : "on", origin, error);
    while (ok && row->type == OPTION_PATHS && value_follows(words) && **words->at != '-')
        ok = recipe_set(recipe, &recipe->flags, key, *words->at++, origin, error);
    return ok;
}

bool run_flags_parse(struct recipe *recipe, const char **job_file, int argc, char **argv,
                     struct error *error)
{
    *job_file = NULL;
    for (struct words words = {argv + 1, argv + argc}; words.at < words.end;) {
        const char *word = *words.at;
        if (word[0] == '-' && word[1]) {
            if (!take_option(recipe, &words, error))
                return false;
        } else if (*job_file) {
            return fail(error, STATUS_USAGE,
                        "unexpected argument '%s' after '%s'; `gpuio run` takes one job file, and "
                        "a list is written 4k,64k",
                        word, *job_file);
        } else {
            *job_file = *words.at++;
        }
    }
    return true;
}

bool run_flags_has(const char *name)
{
    struct error unused;
    return option_find(name, &unused) != NULL;
}

#define INTRODUCTION                                                                               \
    "Runs one job, a job file (native, gdsio or fio), or a sweep. Flags override the file.\n"      \
    "Sizes are powers of 1024 (4k, 3.5g); counts are decimal (100k); times are 500ms, 30s, 2m.\n"  \
    "A list (4k,64k) or a range (4k..1m doubles, 0..100:25 steps) sweeps an option.\n"
#define EXAMPLES                                                                                   \
    "\nExamples:\n"                                                                                \
    "  gpuio run --dir /mnt/nvme --rw randread --bs 4k --threads 16 --runtime 10s\n"               \
    "  gpuio run --file /mnt/nvme/data --size 8g --rw write --verify\n"                            \
    "  gpuio run --dir /mnt/nvme --engine gds,bounce --bs 4k..16m --runtime 5s --json "            \
    "sweep.json\n"                                                                                 \
    "  gpuio run --dir /mnt/nvme --rw randread --bs 64k --tune --expect 'read.p99<2ms'\n"          \
    "  gpuio run --dir /mnt/nvme --engine gds --require p2p --expect 'read.bw>6g' --runtime 10s\n"

const char run_flags_details[] = INTRODUCTION EXAMPLES;

const char *run_flags_default(const struct option_row *row)
{
    return row->initial && strcmp(row->initial, "nothing") != 0 ? row->initial : NULL;
}

void run_flags_print_help(FILE *out)
{
    fputs("Usage: gpuio run " RUN_OPERANDS "\n\n" INTRODUCTION, out);
    struct table table = {.align = "ll"};
    for (const struct option_row *row = option_rows; row < option_rows + option_row_count; row++) {
        if (row->heading) {
            table_cell(&table, "%s", ""), table_cell(&table, "%s", "");
            table_cell(&table, "%s:", row->heading), table_cell(&table, "%s", "");
        }
        const char *initial = run_flags_default(row);
        table_cell(&table, "  --%s %s", row->name, row->value_name ? row->value_name : "");
        table_cell(&table, "%s%s%s%s", row->help, initial ? " [" : "", initial ? initial : "",
                   initial ? "]" : "");
    }
    table_print(&table, out);
    fputs("\nShipped jobs, run by name with --dir:\n", out);
    struct table jobs = {.align = "ll"};
    const char *name = NULL, *summary = NULL;
    for (size_t i = 0; jobfile_shipped(i, &jobs.arena, &name, &summary); i++)
        table_cell(&jobs, "  %s", name), table_cell(&jobs, "%s", summary);
    table_print(&jobs, out);
    fputs(EXAMPLES, out);
}
