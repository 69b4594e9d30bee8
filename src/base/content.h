/* What a file holds, told from its bytes and never from its name. */
#pragma once

enum content {
    CONTENT_NOTHING, /* missing or empty */
    CONTENT_TEXT,    /* any text not named below, such as a report or a table */
    CONTENT_RESULT,
    CONTENT_DATA,
    CONTENT_TRACE,
    CONTENT_JOB_FILE,
    CONTENT_NMON,
    CONTENT_PROMETHEUS,
    CONTENT_TOOL_OUTPUT, /* what gpuio reads of other tools: logs, fio JSON, a model's index */
    CONTENT_BINARY,
    CONTENT_UNREADABLE,
};

#define NMON_SIGNATURE "AAA,progname,"
#define PROMETHEUS_SIGNATURE "# HELP gpuio_"

/* CONTENT_NOTHING also for what is no regular file. */
enum content content_of(const char *path);
/* "a result", "a data file" and so on. */
const char *content_name(enum content content);

/* How far the command that wrote a result came. */
enum result_stage {
    RESULT_ABSENT,
    RESULT_PLANNED,
    RESULT_ATTEMPTED,
    RESULT_PARTIAL,  /* it has figures, but only of runs that failed or were interrupted */
    RESULT_MEASURED, /* a run finished */
};

/* Reads up to the first finished run, in constant memory. A result that is cut off still counts. */
enum result_stage content_result_stage(const char *path);
