#include "base/embed.h"
#include "base/text.h"
#include "cli/generate.h"
#include "cli/syntax.h"
#include "dialect/jobfile.h"

#include <string.h>

EMBED_FILE(zsh_text, "src/cli/templates/completion.zsh");

/* For a part of a specification of _arguments. */
static const char *escape(struct arena *arena, const char *text)
{
    char *escaped = arena_alloc(arena, 2 * strlen(text) + 1, 1);
    for (char *to = escaped; *text; *to++ = *text++)
        if (strchr("\\[]:", *text))
            *to++ = '\\';
    return escaped;
}

static void print_item(FILE *out, const char *item)
{
    fputs("        ", out);
    shell_quote(out, item);
    fputc('\n', out);
}

static const char *action(struct arena *arena, struct word word)
{
    static const char *const kinds[] = {[WORD_TEXT] = " ",
                                        [WORD_PATH] = "_files",
                                        [WORD_FOLDER] = "_files -/",
                                        [WORD_JOB] = "_gpuio_job",
                                        [WORD_PROGRAM] = "_files"};
    return word.kind == WORD_CHOICE ? arena_printf(arena, "_gpuio_choice %s", word.choices)
                                    : kinds[word.kind];
}

static void print_command(struct arena *arena, FILE *out, const struct command *command)
{
    const struct syntax syntax = syntax_of(command, arena);
    fprintf(out, "    %s) %sreply=(\n", command->name,
            syntax.operand.kind == WORD_PROGRAM ? "takes_program=1 " : "");
    for (size_t i = 0; i < syntax.flag_count; i++) {
        const struct syntax_flag *flag = &syntax.flags[i];
        const char *help = escape(arena, flag->help);
        print_item(out,
                   flag->value.kind == WORD_ABSENT
                       ? arena_printf(arena, "%s[%s]", flag->name, help)
                       : arena_printf(arena, "*%s=[%s]:%s:%s", flag->name, help,
                                      escape(arena, flag->value_name), action(arena, flag->value)));
    }
    if (syntax.operand.kind != WORD_ABSENT)
        print_item(out, arena_printf(arena, "*:operand:%s", action(arena, syntax.operand)));
    fputs("    ) ;;\n", out);
}

static void print_tables(const struct command *const *table, struct arena *arena, FILE *out)
{
    for (const struct command *const *command = table; *command; command++)
        print_command(arena, out, *command);
    fputs("    commands) reply=(\n", out);
    for (const struct command *const *command = table; *command; command++)
        print_item(out, arena_printf(arena, "%s:%s", (*command)->name, (*command)->summary));
    fputs("    ) ;;\n    jobs) reply=(\n", out);
    const char *name = NULL, *summary = NULL;
    for (size_t i = 0; jobfile_shipped(i, arena, &name, &summary); i++)
        print_item(out, arena_printf(arena, "%s:%s", name, summary));
    fputs("    ) ;;\n", out);
}

const struct generator zsh_generator = {"zsh", zsh_text, print_tables};
