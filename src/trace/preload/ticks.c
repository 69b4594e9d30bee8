/*
 * The monotonic clock, at a third of its price. Where the kernel itself keeps time by the CPU's
 * counter, each thread reads the clock about once a millisecond, and goes by the counter between.
 */
#include "trace/preload/preload.h"

#if defined(__x86_64__)

#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SPAN_TICKS = 1 << 21, LONGEST_READING_TICKS = 1 << 10, SCALE_BITS = 32 };

static bool counter_is_sound;

/* Volatile, since a signal handler may set it anew. */
static _Thread_local volatile struct {
    uint64_t ticks, ns; /* one moment */
    uint64_t scale;     /* nanoseconds a tick, shifted; 0 until known */
    uint64_t latest_ns;
} anchor __attribute__((tls_model("initial-exec")));

void time_start(void)
{
    char name[8] = "";
    const long fd = syscall(SYS_openat, AT_FDCWD,
                            "/sys/devices/system/clocksource/clocksource0/current_clocksource",
                            O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    syscall(SYS_read, fd, name, sizeof name - 1);
    syscall(SYS_close, fd);
    counter_is_sound = strcmp(name, "tsc\n") == 0;
}

static __attribute__((noinline)) uint64_t set_anchor(uint64_t before_ticks)
{
    const uint64_t ns = clock_ns(), ticks = __builtin_ia32_rdtsc();
    const uint64_t last_ticks = anchor.ticks, last_ns = anchor.ns;
    /* A reading that was interrupted says nothing of the counter. */
    if (ticks - before_ticks < LONGEST_READING_TICKS && ticks - last_ticks >= SPAN_TICKS) {
        anchor.scale = 0;
        anchor.ticks = ticks;
        anchor.ns = ns;
        if (last_ticks)
            anchor.scale = (uint64_t)((double)(ns - last_ns) / (double)(ticks - last_ticks) *
                                      (double)(UINT64_C(1) << SCALE_BITS));
    }
    return ns;
}

uint64_t time_ns(void)
{
    if (!counter_is_sound)
        return clock_ns();
    const uint64_t base_ticks = anchor.ticks, ticks = __builtin_ia32_rdtsc(), scale = anchor.scale;
    uint64_t ns = anchor.ns + ((ticks - base_ticks) * scale >> SCALE_BITS);
    if (!scale || ticks - base_ticks >= SPAN_TICKS || base_ticks != anchor.ticks)
        ns = set_anchor(ticks);
    if (ns < anchor.latest_ns)
        ns = anchor.latest_ns;
    anchor.latest_ns = ns;
    return ns;
}

#else

void time_start(void)
{
}

uint64_t time_ns(void)
{
    return clock_ns();
}

#endif
