/* `gpuio replay TRACE` is `gpuio run --replay TRACE`. */
#include "cli/command.h"
#include "cli/run_flags.h"

extern const struct command run_command, replay_command;

static enum status replay_main(int argc, char **argv, struct error *error)
{
    if (arguments_want_help(argc, argv)) {
        command_print_help(&replay_command, stdout);
        return STATUS_OK;
    }
    struct recipe recipe = {0};
    const char *trace = NULL;
    const bool ok = run_flags_parse(&recipe, &trace, argc, argv, error) &&
                    (trace || fail(error, STATUS_USAGE, "missing argument; usage: gpuio replay %s",
                                   replay_command.operands));
    char **words = arena_alloc(&recipe.arena, (size_t)argc + 1, sizeof(char *));
    for (int i = 0; ok && i < argc; i++)
        words[i] = argv[i] == trace ? arena_printf(&recipe.arena, "--replay=%s", trace) : argv[i];
    const enum status status = ok ? run_command.run_raw(argc, words, error) : error->status;
    recipe_free(&recipe);
    return status;
}

const struct command replay_command = {
    .name = "replay",
    .operands = "TRACE --dir DIR [options]",
    .summary = "Run a trace again, through any engine",
    .flags =
        (const struct flag[]){
            {"dir", "DIR", "Where to lay out its files; the paths in the trace are never used"},
            {"engine", "E,...", "The engines to try"},
            {"speed", "X", "This many times the trace's own pace [1]"},
            {"flat-out", NULL, "No pauses"},
            {"depth", "N", "Requests in flight a thread [as in the trace]"},
            {"threads", "N", "Workers that the trace's threads share [one each]"},
            {"size", "N", "The most that a file may have; later offsets are moved to within it"},
            {"layer", "NAME", "The layer of a Darshan trace [POSIX]"},
            {0}},
    .details =
        "TRACE is what `gpuio analyze` takes. The other options of `gpuio run` apply too.\n\n"
        "Examples:\n"
        "  gpuio replay app.trace --dir /mnt/nvme --engine gds,bounce --flat-out\n"
        "  gpuio replay app.trace --dir /mnt/other --speed 2 --json other.json\n",
    .takes_option = run_flags_has,
    .run_raw = replay_main};
