/* A stream that gathers its text in memory. Like all bookkeeping, it aborts when that runs out. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

struct memory_text {
    FILE *stream;
    char *text;
    size_t size_bytes;
};

static inline FILE *memory_text_open(struct memory_text *text)
{
    text->stream = open_memstream(&text->text, &text->size_bytes);
    if (!text->stream)
        abort();
    return text->stream;
}

/* Returns the text, to be freed. */
static inline char *memory_text_close(struct memory_text *text)
{
    fclose(text->stream);
    return text->text;
}
