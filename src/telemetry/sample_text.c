#include "telemetry/sample_text.h"

#include "base/text.h"
#include "base/units.h"

#include <math.h>

static struct short_text whole(double value, const char *unit)
{
    struct short_text text = {"-"};
    if (!isnan(value))
        snprintf(text.text, sizeof text.text, "%.0f%s", value, unit);
    return text;
}

static struct short_text percent(const json_t *part, const char *key)
{
    return whole(json_number_at(part, key) * 100, "%");
}

void sample_print_cpu(const json_t *cpu, FILE *out)
{
    fprintf(out, "CPU  user %4s  system %4s  iowait %4s  idle %4s", percent(cpu, "user").text,
            percent(cpu, "system").text, percent(cpu, "iowait").text, percent(cpu, "idle").text);
    if (json_number_at(cpu, "steal") > 0)
        fprintf(out, "  steal %4s", percent(cpu, "steal").text);
    fputc('\n', out);
}

/* What matters most comes first, since a narrow terminal cuts the line. */
void sample_print_gpu(const json_t *gpu, FILE *out)
{
    fprintf(out, "GPU %.0f", json_number_at(gpu, "index"));
    size_t i = 0;
    const json_t *reason = NULL;
    json_array_foreach(json_at(gpu, "throttled"), i, reason)
        if (json_is_string(reason))
            fprintf(out, "%s%s", i ? "," : "  throttled: ", masked(json_string_value(reason)).text);
    fprintf(out, "  busy %4s  %5s  %4s  %8s  PCIe in %10s out %10s", percent(gpu, "busy").text,
            whole(json_number_at(gpu, "watts"), " W").text,
            whole(json_number_at(gpu, "celsius"), " C").text,
            whole(json_number_at(gpu, "sm_mhz"), " MHz").text,
            format_rate(json_number_at(gpu, "pcie_rx_bytes_per_second")).text,
            format_rate(json_number_at(gpu, "pcie_tx_bytes_per_second")).text);
    fprintf(out, "  memory %s  BAR1 %s\n", format_bytes(json_number_at(gpu, "memory_bytes")).text,
            format_bytes(json_number_at(gpu, "bar1_bytes")).text);
}

void sample_print_device(const json_t *device, FILE *out)
{
    fputs(masked(json_text_at(device, "name")).text, out);
    fprintf(out, "  read %10s %5s IOPS  write %10s %5s IOPS  busy %4s\n",
            format_rate(json_number_at(device, "read_bytes_per_second")).text,
            format_count(json_number_at(device, "read_iops")).text,
            format_rate(json_number_at(device, "write_bytes_per_second")).text,
            format_count(json_number_at(device, "write_iops")).text, percent(device, "busy").text);
}
