#include "trace/plain.h"

#include <ctype.h>
#include <string.h>

#define ESCAPE '\033'
#define NO_BREAK_SPACE "\xc2\xa0"

/* The length of the colour code that starts here, or 0. grep follows each with an "erase". */
static size_t colour_length(const char *text, size_t length)
{
    if (length < 3 || text[0] != ESCAPE || text[1] != '[')
        return 0;
    size_t end = 2;
    while (end + 1 < length && (isdigit((unsigned char)text[end]) || text[end] == ';'))
        end++;
    return text[end] == 'm' || text[end] == 'K' ? end + 1 : 0;
}

size_t make_plain(char *text, size_t length)
{
    if (!memchr(text, ESCAPE, length) && !memchr(text, *NO_BREAK_SPACE, length))
        return length;
    size_t kept = 0;
    for (size_t at = 0; at < length;) {
        const size_t colour = colour_length(text + at, length - at);
        if (colour) {
            at += colour;
        } else if (at + 1 < length && memcmp(text + at, NO_BREAK_SPACE, 2) == 0) {
            text[kept++] = ' ';
            at += 2;
        } else {
            text[kept++] = text[at++];
        }
    }
    if (kept < length)
        text[kept] = '\0';
    return kept;
}
