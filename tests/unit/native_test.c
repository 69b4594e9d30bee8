#include "base/clock.h"
#include "base/file.h"
#include "sysroot.h"
#include "trace/live.h"
#include "trace/load.h"
#include "trace/native.h"
#include "trace/writer.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PATH "a[1].trace"

static struct trace trace;
static struct error error;
static struct trace_sink sink;
static struct trace_writer writer = {.sink = &sink};

static void begin(struct trace_settings settings)
{
    struct trace_ticket ticket;
    trace_writer_close(&writer);
    trace_sink_close(&sink);
    memset(&sink, 0, sizeof sink);
    cr_assert(trace_start(&ticket, PATH, &settings, &error), "%s", error.text);
    cr_assert(trace_sink_open(&sink, &ticket));
}

static void enter_folder(void)
{
    sysroot_create();
    const char *folder = getenv("GPUIO_SYSROOT");
    cr_assert(folder && chdir(folder) == 0);
}

static void leave_folder(void)
{
    trace_free(&trace);
    sysroot_remove();
}

TestSuite(native, .init = enter_folder, .fini = leave_folder);

/* The reads end out of order, and each one's offset is its place by start. */
static void add_reads(struct trace_writer *to, uint64_t count)
{
    const uint64_t now_ns = clock_ns();
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t place = i / 100 * 100 + i * 37 % 100;
        trace_writer_add(to, &(struct trace_event){now_ns + place, 1000, place, 4096, 4096,
                                                   trace_writer_name(to, "/data"), 2, TRACE_READ,
                                                   TRACE_CUFILE, false});
    }
}

static size_t load(void)
{
    trace_free(&trace);
    cr_assert(trace_read_native(&trace, PATH, &error), "%s", error.text);
    size_t count = 0;
    for (size_t i = 0; i < trace.thread_count; i++)
        count += trace.threads[i].event_count;
    return count;
}

static bool noted(const char *text)
{
    return trace.note_count == 1 && strstr(trace.notes[0], text);
}

static void overwrite(off_t at, uint8_t byte)
{
    const int fd = open(PATH, O_WRONLY);
    cr_assert(pwrite(fd, &byte, 1, at) == 1 && close(fd) == 0);
}

Test(native_fixture, version_1_stays_readable)
{
    cr_assert(trace_load(&trace, "tests/fixtures/native/v1.trace", NULL, &error), "%s", error.text);
    cr_assert_str_eq(trace.command, "./solver 'a b'");
    cr_assert(trace.thread_count == 2 && trace.file_count == 3 && trace.dropped == 4 &&
              trace.note_count == 0);
    cr_assert(trace.threads[0].events[0].start_ns == 1000);
    cr_assert(trace.threads[1].rank == 1 && trace.threads[1].event_count == 3);
    const struct trace_event *events = trace.threads[1].events;
    cr_assert(events[0].op == TRACE_REGISTER && events[0].file == TRACE_NO_FILE &&
              events[0].start_ns > 1000);
    cr_assert(events[1].op == TRACE_WRITE && events[1].offset_bytes == 20 * GIB &&
              events[1].duration_ns == 7000 && events[1].gpu == TRACE_NO_GPU);
    cr_assert_str_eq(trace.files[events[1].file],
                     "/data/a name that is longer than one record of the trace");
    cr_assert(events[2].api == TRACE_CUFILE_BATCH && events[2].result == -5030 &&
              events[2].size_bytes == 4096 && events[2].gpu == 1 && events[2].buffer_unaligned &&
              events[2].file == trace.threads[0].events[2].file);
    trace_free(&trace);
}

Test(native, events_come_back_in_the_order_of_their_start)
{
    begin((struct trace_settings){0});
    add_reads(&writer, 10000);
    cr_assert(trace_load(&trace, PATH, NULL, &error), "%s", error.text);
    cr_assert(trace.threads[0].event_count == 10000 && trace.note_count == 0 &&
              trace.file_count == 1);
    for (uint64_t i = 0; i < 10000; i++)
        cr_assert_eq(trace.threads[0].events[i].offset_bytes, i);
}

Test(native, a_file_that_is_cut_off_gives_its_whole_records)
{
    begin((struct trace_settings){0});
    add_reads(&writer, 1000);
    cr_assert(truncate(PATH, TRACE_BLOCK_BYTES + 32 + 12 * 48 + 47) == 0);
    cr_assert(load() == 10 && noted("cut off"));
    cr_assert(truncate(PATH, 100) == 0);
    trace_free(&trace);
    cr_assert(!trace_read_native(&trace, PATH, &error) && strstr(error.text, "cut off"));
}

Test(native, a_damaged_chunk_costs_only_itself)
{
    begin((struct trace_settings){0});
    add_reads(&writer, 1000);
    overwrite(2 * TRACE_BLOCK_BYTES, 0);
    cr_assert(load() == 1000 - trace_chunk_capacity(2 * TRACE_BLOCK_BYTES) && noted("damaged"));
}

Test(native, no_damaged_byte_gives_an_event_outside_the_model)
{
    begin((struct trace_settings){0});
    add_reads(&writer, 3);
    char *sound = file_read(PATH, MIB, NULL, &error);
    for (off_t at = 12; at < TRACE_BLOCK_BYTES + 32 + 5 * 48; at = at == 200 ? 4096 : at + 1) {
        overwrite(at, 0xf3);
        const size_t count = load();
        for (size_t i = 0; i < count; i++) {
            const struct trace_event *event = &trace.threads[0].events[i];
            cr_assert(event->op < TRACE_OPS && event->api < TRACE_APIS &&
                      event->gpu >= TRACE_NO_GPU && event->file < trace.file_count);
        }
        overwrite(at, (uint8_t)sound[at]);
    }
    free(sound);
}

Test(native, a_newer_version_is_refused)
{
    begin((struct trace_settings){0});
    overwrite(8, TRACE_VERSION + 1);
    cr_assert(trace_is_native(PATH) && !trace_read_native(&trace, PATH, &error));
    cr_assert(strstr(error.text, "use a newer gpuio"));
}

Test(native, the_file_of_an_earlier_trace_is_not_mixed_in)
{
    setenv("PMI_SIZE", "2", true);
    setenv("PMI_RANK", "1", true);
    begin((struct trace_settings){0});
    add_reads(&writer, 200);
    setenv("PMI_RANK", "0", true);
    begin((struct trace_settings){0});
    add_reads(&writer, 100);
    cr_assert(load() == 300 && trace.note_count == 0);
    begin((struct trace_settings){0});
    add_reads(&writer, 100);
    cr_assert(load() == 100 && noted("only 1 of the job's 2 ranks"));
}

Test(native, live_counts_each_record_once)
{
    cr_assert(!trace_live_open(getpid(), &error) && strstr(error.text, "not traced"));
    begin((struct trace_settings){0});
    struct trace_live *live = trace_live_open(getpid(), &error);
    cr_assert(live, "%s", error.text);
    struct trace_writer other = {.sink = &sink};
    for (uint64_t round = 1; round <= 20; round++) {
        add_reads(&writer, 900);
        add_reads(&other, 10);
        trace_writer_add(&other, &(struct trace_event){.op = TRACE_WRITE, .result = -5, .gpu = -1});
        const struct trace_snapshot *now = trace_live_snapshot(live);
        const struct trace_flow *reads = &now->total[TRACE_READ];
        const uint64_t count = round * 910;
        cr_assert(now->running && reads->ok == count && reads->bytes == count * 4096 &&
                  reads->sizes[12] == count && reads->latency.sum_ns == count * 1000);
        cr_assert(now->total[TRACE_WRITE].errors == round && !now->gpus[0] &&
                  now->gpus[2][TRACE_READ].ok == count &&
                  now->by_api[TRACE_CUFILE][TRACE_READ] == count);
    }
    trace_live_close(live);
}

Test(native, live_says_what_the_filter_left_out)
{
    begin((struct trace_settings){.filters = true, .slow_ns = 1001});
    add_reads(&writer, 100);
    struct trace_live *live = trace_live_open(getpid(), &error);
    const struct trace_snapshot *now = trace_live_snapshot(live);
    cr_assert(now->filters && now->filtered == 100 && now->total[TRACE_READ].ok == 0);
    trace_live_close(live);
}
