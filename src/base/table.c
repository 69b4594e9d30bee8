#include "base/table.h"

#include "base/arith.h"
#include "base/text.h"

#include <stdarg.h>
#include <string.h>

struct table_cell {
    const char *text;
    int width;
};

void table_cell(struct table *table, const char *format, ...)
{
    char text[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    struct table_cell *cell = ARENA_PUSH(&table->arena, table->cells, table->cell_count);
    mask_controls(text);
    for (const char *byte = text; *byte; byte++)
        cell->width += (*byte & 0xc0) != 0x80; /* UTF-8 continuation bytes take no room */
    cell->text = arena_printf(&table->arena, "%s", text);
}

void table_print(struct table *table, FILE *out)
{
    const size_t columns = strlen(table->align);
    int *widths = arena_alloc(&table->arena, columns, sizeof *widths);
    for (size_t i = 0; i < table->cell_count; i++)
        widths[i % columns] = MAX(widths[i % columns], table->cells[i].width);
    int owed = 0; /* spaces are written only before text, so that no line ends in them */
    for (size_t i = 0; i < table->cell_count; i++) {
        const struct table_cell *cell = &table->cells[i];
        const int padding = widths[i % columns] - cell->width;
        const bool right = table->align[i % columns] == 'r';
        owed += right ? padding : 0;
        if (cell->width) {
            fprintf(out, "%*s%s", owed, "", cell->text);
            owed = 0;
        }
        owed += (right ? 0 : padding) + (widths[i % columns] ? 2 : 0);
        if ((i + 1) % columns == 0) {
            fputc('\n', out);
            owed = 0;
        }
    }
    arena_free(&table->arena);
}
