#include "base/content.h"

#include "base/alloc.h"
#include "base/arith.h"
#include "base/pattern.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define HEAD_BYTES (64 * KIB)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t\r\n"

/* The nesting of {"points": [{"runs": [{...}]}]}. */
enum { DEPTH_DOCUMENT = 1, DEPTH_POINT = 3, DEPTH_RUNS = 4, DEPTH_RUN = 5 };

struct result_scan {
    int depth;
    char string[24]; /* the start of the last one */
    bool has_schema, in_points, in_runs, in_run_status;
    enum result_stage stage;
};

static void scan_string(struct result_scan *scan, FILE *in)
{
    size_t length = 0;
    for (int byte; (byte = getc_unlocked(in)) > 0 && byte != '"';) {
        if (byte == '\\')
            byte = getc_unlocked(in);
        if (length + 1 < sizeof scan->string)
            scan->string[length++] = (char)byte;
    }
    scan->string[length] = '\0';
    if (scan->in_run_status && strcmp(scan->string, "ok") == 0)
        scan->stage = RESULT_MEASURED;
    scan->in_run_status = false;
}

static void scan_key(struct result_scan *scan)
{
    if (scan->depth == DEPTH_DOCUMENT) {
        scan->has_schema |= strcmp(scan->string, "schema") == 0;
        scan->in_points = strcmp(scan->string, "points") == 0;
        scan->in_runs = false;
    } else if (scan->depth == DEPTH_POINT) {
        scan->in_runs = scan->in_points && strcmp(scan->string, "runs") == 0;
    } else if (scan->in_runs && scan->depth == DEPTH_RUN) {
        scan->in_run_status = strcmp(scan->string, "status") == 0;
    } else if (scan->in_runs && scan->depth > DEPTH_RUN &&
               strcmp(scan->string, "bytes_per_second") == 0) {
        scan->stage = MAX(scan->stage, RESULT_PARTIAL);
    }
}

static void scan_opening(struct result_scan *scan, int bracket)
{
    scan->depth++;
    if (scan->in_runs && scan->depth == DEPTH_RUNS && bracket == '[')
        scan->stage = MAX(scan->stage, RESULT_PLANNED);
    if (scan->in_runs && scan->depth == DEPTH_RUN && scan->stage == RESULT_PLANNED)
        scan->stage = RESULT_ATTEMPTED;
}

static FILE *open_regular(const char *path)
{
    struct stat info;
    errno = ENOENT;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode) && info.st_size ? fopen(path, "re")
                                                                           : NULL;
}

enum result_stage content_result_stage(const char *path)
{
    FILE *in = open_regular(path);
    if (!in)
        return RESULT_ABSENT;
    struct result_scan scan = {0};
    for (int byte;
         !(scan.has_schema && scan.stage == RESULT_MEASURED) && (byte = getc_unlocked(in)) > 0;) {
        if (scan.depth <= 0 && byte != '{' && !strchr(BLANKS BYTE_ORDER_MARK, byte))
            break;
        if (byte == '"')
            scan_string(&scan, in);
        else if (byte == ':')
            scan_key(&scan);
        else if (byte == '{' || byte == '[')
            scan_opening(&scan, byte);
        else if (byte == '}' || byte == ']')
            scan.depth--;
    }
    fclose(in);
    return scan.has_schema ? scan.stage : RESULT_ABSENT;
}

/* Whether the first line that is no comment is a [section] or a key = value. */
static bool is_job_file(const char *text)
{
    for (text += strspn(text, BLANKS); *text == '#' || *text == ';'; text += strspn(text, BLANKS))
        text += strcspn(text, "\n");
    if (*text == '[')
        return isalpha((unsigned char)text[1]) && text[strcspn(text, "]\n")] == ']';
    const char *end = text;
    while (isalnum((unsigned char)*end) || *end == '_' || *end == '-')
        end++;
    return end > text && end[strspn(end, " \t")] == '=';
}

/* gpuio's own JSON and HTML may quote a log, so each syntax has its own marks. */
static bool is_tool_output(const char *text)
{
    if (*text == '<')
        return strstr(text, "\n<topology") != NULL;
    if (*text == '{')
        return starts_with(text + 1 + strspn(text + 1, BLANKS), "\"fio version\"") ||
               strstr(text, "\"weight_map\"");
    return starts_with(text, "fio version ") || starts_with(text, "# darshan log version") ||
           strstr(text, "\"fio version\"") ||
           (strstr(text, "IoType:") && strstr(text, "XferType:")) ||
           (strstr(text, " [pid=") && strstr(text, " tid="));
}

static enum content classify(const char *path, const char *head, size_t length)
{
    if (pattern_has_magic((const uint8_t *)head, length))
        return CONTENT_DATA;
    if (starts_with(head, "GPUIOTRC"))
        return CONTENT_TRACE;
    if (content_result_stage(path) != RESULT_ABSENT)
        return CONTENT_RESULT;
    if (starts_with(head, NMON_SIGNATURE))
        return CONTENT_NMON;
    if (starts_with(head, PROMETHEUS_SIGNATURE))
        return CONTENT_PROMETHEUS;
    if (strlen(head) < length)
        return CONTENT_BINARY;
    const char *text = head + strspn(head, BLANKS BYTE_ORDER_MARK);
    return is_tool_output(text) ? CONTENT_TOOL_OUTPUT
           : is_job_file(text)  ? CONTENT_JOB_FILE
                                : CONTENT_TEXT;
}

enum content content_of(const char *path)
{
    FILE *in = open_regular(path);
    if (!in)
        return errno == ENOENT ? CONTENT_NOTHING : CONTENT_UNREADABLE;
    char *head = xcalloc(HEAD_BYTES + 1, 1);
    const size_t length = fread(head, 1, HEAD_BYTES, in);
    const enum content content = ferror(in) ? CONTENT_UNREADABLE : classify(path, head, length);
    fclose(in);
    free(head);
    return content;
}

const char *content_name(enum content content)
{
    static const char *const names[] = {
        [CONTENT_NOTHING] = "nothing",
        [CONTENT_TEXT] = "text",
        [CONTENT_RESULT] = "a result",
        [CONTENT_DATA] = "a data file",
        [CONTENT_TRACE] = "a trace",
        [CONTENT_JOB_FILE] = "a job file",
        [CONTENT_NMON] = "an nmon recording",
        [CONTENT_PROMETHEUS] = "Prometheus metrics",
        [CONTENT_TOOL_OUTPUT] = "another tool's output",
        [CONTENT_BINARY] = "binary data",
        [CONTENT_UNREADABLE] = "what cannot be read",
    };
    return names[content];
}
