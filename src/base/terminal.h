/* Notes, warnings and progress on stderr; colour where a terminal wants it. */
#pragma once

#include "base/units.h"

#include <stdio.h>

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_GOOD, STYLE_WARNING, STYLE_BAD };

/* The escape sequence, or "" unless `out` is a terminal that knows them and NO_COLOR is unset. */
const char *terminal_style(FILE *out, enum style style);

/* Prints "LABEL: TEXT" on stderr, with control characters masked but for newlines. */
void terminal_say(enum style style, const char *label, const char *format, ...) PRINTF_LIKE(3);

/* How many characters of a line terminal_draw shows; 0 if `out` is no place to draw. */
int terminal_columns(FILE *out);
/* Replaces the last drawing with as much of these lines as fits. Text that follows must first
 * erase it. A terminal that takes no output just now is passed over. */
void terminal_draw(FILE *out, const char *lines);
void terminal_erase(FILE *out);

/* "[####    ]  50% " */
struct short_text progress_bar(double fraction);
/* Draws one line on stderr. A negative fraction draws no bar. */
void progress_show(double fraction, const char *format, ...) PRINTF_LIKE(2);
void progress_clear(void);
