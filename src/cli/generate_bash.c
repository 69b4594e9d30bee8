#include "base/embed.h"
#include "base/text.h"
#include "cli/generate.h"
#include "cli/syntax.h"
#include "dialect/jobfile.h"

EMBED_FILE(bash_text, "src/cli/templates/completion.bash");

static void print_entry(FILE *out, const char *key, const char *value)
{
    fputs("    ", out);
    shell_quote(out, key);
    fputs(") echo ", out);
    shell_quote(out, value);
    fputs(" ;;\n", out);
}

static const char *spell(struct word word)
{
    static const char *const kinds[] = {
        [WORD_ABSENT] = "@none",   [WORD_TEXT] = "@none", [WORD_PATH] = "@path",
        [WORD_FOLDER] = "@folder", [WORD_JOB] = "@job",   [WORD_PROGRAM] = "@program"};
    return word.kind == WORD_CHOICE ? word.choices : kinds[word.kind];
}

static void print_command(struct arena *arena, FILE *out, const struct command *command)
{
    const struct syntax syntax = syntax_of(command, arena);
    const char *names = "--help";
    for (size_t i = 0; i < syntax.flag_count; i++) {
        const struct syntax_flag *flag = &syntax.flags[i];
        names = arena_printf(arena, "%s %s", names, flag->name);
        if (flag->value.kind != WORD_ABSENT)
            print_entry(out, arena_printf(arena, "%s %s", command->name, flag->name),
                        spell(flag->value));
    }
    print_entry(out, arena_printf(arena, "%s flags", command->name), names);
    print_entry(out, arena_printf(arena, "%s operand", command->name), spell(syntax.operand));
}

static void print_tables(const struct command *const *table, struct arena *arena, FILE *out)
{
    const char *names = "";
    for (const struct command *const *command = table; *command; command++) {
        names = arena_printf(arena, "%s %s", names, (*command)->name);
        print_command(arena, out, *command);
    }
    print_entry(out, "commands", names);
    const char *jobs = "", *name = NULL, *summary = NULL;
    for (size_t i = 0; jobfile_shipped(i, arena, &name, &summary); i++)
        jobs = arena_printf(arena, "%s %s", jobs, name);
    print_entry(out, "jobs", jobs);
}

const struct generator bash_generator = {"bash", bash_text, print_tables};
