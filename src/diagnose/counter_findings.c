#include "diagnose/counter_findings.h"

#include "base/json.h"

enum { LOOP_LEAST_REGISTRATIONS = 100, LOOP_MOST_REQUESTS_EACH = 4 };

static void add(json_t *findings, const char *code, json_t *message, const char *remedy)
{
    json_array_append_new(
        findings, json_pack("{s:s, s:o, s:s}", "code", code, "message", message, "remedy", remedy));
}

/* Over the members of `group`. */
static double sum_of(const json_t *report, const char *group, const char *path)
{
    double sum = 0;
    const char *key = NULL;
    const json_t *each = NULL;
    json_object_foreach(json_at(report, group), key, each) {
        sum += json_number_value(json_at(each, path));
    }
    return sum;
}

json_t *counter_findings(const json_t *report)
{
    json_t *findings = json_array();
    const double failed = sum_of(report, "calls", "errors") +
                          json_number_value(json_at(report, "read/errors")) +
                          json_number_value(json_at(report, "write/errors")),
                 ops = sum_of(report, "gpus", "read/ops") + sum_of(report, "gpus", "write/ops"),
                 unaligned = sum_of(report, "gpus", "read/unaligned") +
                             sum_of(report, "gpus", "write/unaligned"),
                 rerouted = sum_of(report, "gpus", "read/rerouted") +
                            sum_of(report, "gpus", "write/rerouted"),
                 sparse = sum_of(report, "gpus", "read/sparse"),
                 freed = sum_of(report, "gpus", "registered/freed");
    if (failed > 0)
        add(findings, "failures", json_sprintf("cuFile counted failures: %.0f", failed),
            "the process's cufile.log has the reasons");
    if (unaligned > 0)
        add(findings, "unaligned",
            json_sprintf("%.0f of %.0f transfers were unaligned", unaligned, ops),
            "make offsets, sizes and buffer addresses multiples of 4 KiB");
    if (rerouted > 0)
        add(findings, "rerouted",
            json_sprintf("%.0f of %.0f transfers were routed through other memory", rerouted, ops),
            "use a GPU near the storage, which `gpuio topo` shows");
    if (sparse > 0)
        add(findings, "holes", json_sprintf("%.0f reads met holes in their files", sparse),
            "write the files whole before measuring, since a hole is not read from storage");
    if (freed >= LOOP_LEAST_REGISTRATIONS && ops <= freed * LOOP_MOST_REQUESTS_EACH &&
        !(json_number_at(report, "calls/BatchSubmit/ok") > 0))
        add(findings, "registration-loop",
            json_sprintf("buffers were registered and freed %.0f times for %.0f transfers", freed,
                         ops),
            "register a buffer once and reuse it, or do not register one that is used once");
    if (sum_of(report, "gpus", "pool/used") > 0)
        add(findings, "bounce-buffers",
            json_string("IO is passing through cuFile's bounce buffers in GPU memory"),
            "register the buffers, align the IO to 4 KiB, and use a GPU near the storage");
    return findings;
}
