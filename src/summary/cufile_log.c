#include "summary/cufile_log.h"

#include "base/arith.h"
#include "base/text.h"
#include "base/units.h"
#include "diagnose/counters.h"

#include <string.h>
#include <unistd.h>

enum { QUOTED_LINES = 4 };

void cufile_log_quote(int log_fd, int64_t start, struct error *error)
{
    char log[64 * KIB], *rest = log;
    const ssize_t length = pread(log_fd, log, sizeof log - 1, start);
    log[length < 0 ? 0 : length] = '\0';
    int quoted = 0;
    for (char *line; quoted < QUOTED_LINES && (line = strsep(&rest, "\n"));) {
        char *text = strstr(line, " ERROR ");
        text = text ? trim(text + strlen(" ERROR ")) : NULL;
        if (text && !strstr(error->text, text)) {
            error_append(error, "\n  cufile.log: %.200s", text);
            quoted++;
        }
    }
}

json_t *cufile_log_report(int log_fd)
{
    char log[64 * KIB];
    const off_t start = MAX(lseek(log_fd, 0, SEEK_END) - (off_t)(sizeof log - 1), 0);
    const ssize_t length = pread(log_fd, log, sizeof log - 1, start);
    log[length < 0 ? 0 : length] = '\0';
    char *rest = strstr(log, COUNTERS_HEADING);
    struct counters_reader reader = counters_begin();
    for (char *line; (line = strsep(&rest, "\n"));)
        counters_read_line(&reader, trim(line));
    if (reader.section > SECTION_GPUS)
        return reader.report;
    json_decref(reader.report);
    return NULL;
}
