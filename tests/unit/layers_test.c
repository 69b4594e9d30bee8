/* Holds the includes to the table of folders in docs/architecture.md. */
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

#include <criterion/criterion.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

static char *read_whole(const char *path)
{
    struct error error;
    char *text = file_read(path, MIB, NULL, &error);
    cr_assert_not_null(text, "%s", error.text);
    return text;
}

/* The row whose first cell names the folder of `path`, which is spelled as in an include. */
static const char *row_of(const char *table, const char *path)
{
    char name[64];
    snprintf(name, sizeof name, "`%s%.*s`", starts_with(path, "engines/") ? "" : "src/",
             (int)strcspn(path, "/"), path);
    for (const char *row = strstr(table, "\n|"); starts_with(row, "\n|");
         row = strchrnul(row + 1, '\n'))
        if (memmem(row, 2 + strcspn(row + 2, "|"), name, strlen(name)))
            return row;
    cr_assert_fail("the table has no row for %s, the folder of %s", name, path);
    return NULL;
}

/* Returns how many includes cross to another folder. */
static size_t check_file(const char *table, const char *path)
{
    const char *own = starts_with(path, "src/") ? path + strlen("src/") : path;
    const char *own_row = row_of(table, own);
    char *text = read_whole(path), *rest = text, header[128];
    size_t crossings = 0;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        if (sscanf(line, "#include \"%127[^\"]", header) != 1 ||
            strncmp(header, own, strcspn(own, "/") + 1) == 0)
            continue;
        crossings++;
        cr_expect(row_of(table, header) > own_row, "%s includes %s, which is not below it", path,
                  header);
        cr_expect(!starts_with(header, "gpu/cuda/") || starts_with(own, "engines/"),
                  "%s includes %s, and is no engine", path, header);
    }
    free(text);
    return crossings;
}

Test(layers, includes_point_down_the_table)
{
    char *manual = read_whole("docs/architecture.md");
    const char *table = strstr(manual, "\n| Folder |");
    cr_assert_not_null(table);
    glob_t found;
    cr_assert_eq(glob("{engines,src/*,src/*/*}/*.{c,h,cu}", GLOB_BRACE, NULL, &found), 0);
    size_t crossings = 0;
    for (size_t i = 0; i < found.gl_pathc; i++)
        crossings += check_file(table, found.gl_pathv[i]);
    cr_expect_gt(crossings, 0);
    globfree(&found);
    free(manual);
}
