/* `posix SCENARIO` does a known set of calls in the current folder, for test_trace.py to trace. */
#include "base/alloc.h"
#include "base/clock.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXPECT(condition) expect(condition, #condition)

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*) */
int __open_2(const char *path, int flags);
ssize_t __read_chk(int fd, void *buffer, size_t size, size_t room);
ssize_t __pread64_chk(int fd, void *buffer, size_t size, off_t at, size_t room);
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */

static _Alignas(4096) char buffer[4096];
static int data;

static void expect(bool holds, const char *text)
{
    if (!holds) {
        fprintf(stderr, "not so: %s (%s)\n", text, strerror(errno));
        _exit(99);
    }
}

static void wait_for(pid_t child)
{
    int status = 0;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

static void variants(void)
{
    const struct iovec two[] = {{buffer, 3}, {buffer, 4}};
    const int fd = creat("new", 0640);
    EXPECT(write(fd, buffer, 100) == 100 && pwrite(fd, buffer + 1, 5, 200) == 5);
    EXPECT(pwrite64(fd, buffer, 6, 300) == 6 && writev(fd, two, 2) == 7);
    EXPECT(pwritev(fd, two, 2, 400) == 7 && pwritev2(fd, two, 2, -1, 0) == 7);
    EXPECT(fsync(fd) == 0 && fdatasync(fd) == 0 && close(fd) == 0);
    EXPECT(close(open64("new", O_RDONLY)) == 0 && close(__open_2("new", O_RDONLY)) == 0);
    const int in = openat(open(".", O_DIRECTORY), "new", O_RDONLY);
    EXPECT(read(in, buffer, 10) == 10 && __read_chk(in, buffer, 11, sizeof buffer) == 11);
    EXPECT(readv(in, two, 2) == 7 && preadv2(in, two, 2, 50, 0) == 7);
    EXPECT(__pread64_chk(in, buffer, 12, 60, sizeof buffer) == 12);
    EXPECT(pread(in, buffer, 100, 400) == 7);
    errno = EDOM;
    EXPECT(read(in, buffer, 1) == 1 && errno == EDOM);
    EXPECT(write(in, buffer, 2) == -1 && errno == EBADF);
    EXPECT(open("absent", O_RDONLY) == -1 && errno == ENOENT);
}

/* The size of each read tells the test which one it is. */
static void positions(void)
{
    EXPECT(read(data, buffer, 1) == 1 && lseek(data, 100, SEEK_SET) == 100);
    EXPECT(read(data, buffer, 2) == 2 && read(dup(data), buffer, 3) == 3);
    EXPECT(read(data, buffer, 4) == 4);

    data = open("data", O_RDONLY);
    EXPECT(read(data, buffer, 5) == 5 && read(fcntl(data, F_DUPFD, 50), buffer, 6) == 6);
    EXPECT(read(data, buffer, 7) == 7);

    data = open("data", O_RDONLY);
    EXPECT(read(data, buffer, 8) == 8);
    const pid_t child = fork();
    if (child == 0)
        _exit(read(data, buffer, 9) != 9);
    wait_for(child);
    EXPECT(read(data, buffer, 10) == 10);

    data = open("data", O_RDONLY);
    EXPECT(read(data, buffer, 11) == 11 && syscall(SYS_lseek, data, 500, SEEK_SET) == 500);
    usleep(1000);
    EXPECT(read(data, buffer, 12) == 12);

    data = open("data", O_WRONLY | O_APPEND);
    EXPECT(write(data, buffer, 13) == 13 && pwrite(data, buffer, 14, 0) == 14);
}

enum { LONG_RUN = 1000 };

/* Each byte of the file "data" is to be read once, in order. */
static void read_run(int fd, int count)
{
    for (int i = 0; i < count; i++)
        EXPECT(read(fd, buffer, 1) == 1);
}

/* Each turn follows a run so long that the position is counted. */
static void takes_turns(void)
{
    const int twin = dup(data);
    read_run(data, LONG_RUN);
    read_run(twin, 1);
    read_run(data, LONG_RUN);
    EXPECT(lseek(dup(data), 7, SEEK_CUR) > 0);
    read_run(data, LONG_RUN);
    const pid_t child = fork();
    if (child == 0) {
        read_run(data, LONG_RUN);
        _exit(0);
    }
    wait_for(child);
    EXPECT(dup2(data, STDIN_FILENO) == STDIN_FILENO);
    read_run(data, 199);
    usleep(200); /* so that no offset is unchecked, and in doubt, when dd has moved it */
    read_run(data, 1);
    EXPECT(system("dd of=/dev/null bs=1 count=5 status=none") == 0); /* NOLINT(cert-env33-c) */
    read_run(data, LONG_RUN);
    EXPECT(close(data) == 0);
}

/* The second seek is found only by the close, unless a check happens to be due. */
static void moved_unseen(void)
{
    const int copy = open("data", O_RDONLY);
    read_run(data, LONG_RUN);
    EXPECT(syscall(SYS_lseek, data, 5000, SEEK_SET) == 5000);
    read_run(data, LONG_RUN);
    EXPECT(read(copy, buffer, 2) == 2 && syscall(SYS_lseek, copy, 9000, SEEK_SET) == 9000);
    EXPECT(read(copy, buffer, 2) == 2 && close(copy) == 0);
}

static void appends(void)
{
    const int first = open("new", O_WRONLY | O_CREAT | O_APPEND, 0600),
              second = open("new", O_WRONLY | O_APPEND);
    for (int i = 1; i <= 4 * LONG_RUN; i++) {
        EXPECT(i != LONG_RUN || lseek(first, 0, SEEK_SET) == 0);
        EXPECT(i == 3 * LONG_RUN ? pwrite(first, buffer, 1, 0) == 1
                                 : write(i == 2 * LONG_RUN ? second : first, buffer, 1) == 1);
    }
}

static void copies(void)
{
    const int to = creat("new", 0600);
    int ends[2];
    EXPECT(pipe(ends) == 0 && read(data, buffer, 1) == 1);
    EXPECT(copy_file_range(data, NULL, to, NULL, 2, 0) == 2 && sendfile(to, data, NULL, 3) == 3);
    EXPECT(copy_file_range(data, &(off_t){(1 << 20) - 4}, to, &(off_t){70}, 1 << 30, 0) == 4);
    EXPECT(sendfile(to, data, &(off_t){90}, 5) == 5);
    EXPECT(splice(data, NULL, ends[1], NULL, 6, 0) == 6);
    EXPECT(splice(ends[0], NULL, to, &(off_t){200}, 6, 0) == 6);
    EXPECT(copy_file_range(data, NULL, ends[1], NULL, 9, 0) == -1 && errno == EINVAL);
    EXPECT(read(data, buffer, 7) == 7 && write(to, buffer, 8) == 8);
    signal(SIGXFSZ, SIG_IGN);
    EXPECT(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, 1 << 20}) == 0);
    EXPECT(copy_file_range(data, NULL, to, &(off_t){1 << 21}, 9, 0) == -1 && errno == EFBIG);
}

static void pipe_takes(int fd)
{
    int ends[2];
    EXPECT(pipe(ends) == 0 && ends[0] == fd);
    EXPECT(write(ends[1], buffer, 9) == 9 && read(ends[0], buffer, 9) == 9);
    EXPECT(close(ends[0]) == 0 && close(ends[1]) == 0);
}

static void not_files(void)
{
    static const char *const paths[] = {"/dev/zero", "/proc/self/status",
                                        "/sys/devices/system/cpu/online"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        EXPECT(read(open(paths[i], O_RDONLY), buffer, 1) == 1);
    EXPECT(open("/proc/absent", O_RDONLY) == -1);
    FILE *stream = fopen("data", "r");
    EXPECT(stream);
    const int fd = fileno(stream);
    EXPECT(read(fd, buffer, 1) == 1 && fclose(stream) == 0);
    pipe_takes(fd);
    EXPECT(open("data", O_RDONLY) == fd && syscall(SYS_close, fd) == 0);
    pipe_takes(fd);
}

static void *read_100(void *unused)
{
    char byte;
    for (off_t i = 0; i < 100; i++)
        EXPECT(pread(data, &byte, 1, i) == 1);
    return unused;
}

static int count_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    EXPECT(maps);
    int count = 0;
    while (fgets(buffer, sizeof buffer, maps))
        count += strstr(buffer, " rw-s ") != NULL;
    fclose(maps);
    return count;
}

static void threads(void)
{
    const int before = count_mappings();
    for (int round = 0; round < 10; round++) {
        pthread_t each[8];
        for (size_t i = 0; i < COUNT_OF(each); i++)
            EXPECT(pthread_create(&each[i], NULL, read_100, NULL) == 0);
        for (size_t i = 0; i < COUNT_OF(each); i++)
            pthread_join(each[i], NULL);
    }
    EXPECT(count_mappings() == before);
}

static void hundred(void)
{
    read_100(NULL);
}

static void children(void)
{
    static char name[] = "posix", scenario[] = "hundred";
    char *const words[] = {name, scenario, NULL};
    hundred();
    pid_t child = fork();
    hundred();
    if (child == 0)
        _exit(0);
    wait_for(child);
    EXPECT(posix_spawn(&child, "/proc/self/exe", NULL, NULL, words, environ) == 0);
    wait_for(child);
    /* NOLINTBEGIN(*vfork,*Vfork): as Python does it; the parent's `data` must stay itself */
    child = vfork();
    if (child == 0) {
        close(data);
        if (open("other", O_CREAT | O_WRONLY, 0600) == data)
            execv("/proc/self/exe", words);
        _exit(1);
    }
    /* NOLINTEND(*vfork,*Vfork) */
    wait_for(child);
    hundred();
    execv("/proc/self/exe", words);
}

static void closes_everything(void)
{
    char home[PATH_MAX];
    EXPECT(data == STDERR_FILENO + 1 && getcwd(home, sizeof home));
    for (int round = 0; round < 100; round++) {
        closefrom(STDERR_FILENO + 1);
        EXPECT(open("data", O_RDONLY) == data && chdir("/") == 0);
        hundred();
        EXPECT(chdir(home) == 0);
    }
}

static void many(void)
{
    const int before = count_mappings();
    for (int round = 0; round < 1000; round++)
        hundred();
    EXPECT(count_mappings() <= before);
}

static volatile sig_atomic_t handled;

static void read_in_handler(int number)
{
    handled += pread(data, buffer, 2, number) == 2;
}

static void signals(void)
{
    const int before = count_mappings();
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = read_in_handler}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    for (int round = 0; round < 1000; round++)
        hundred();
    signal(SIGALRM, SIG_IGN); /* first, or the mappings change while they are counted */
    EXPECT(count_mappings() == before);
    printf("%d\n", handled);
}

static void killed(void)
{
    hundred();
    raise(SIGKILL);
}

static void small_files_only(void)
{
    EXPECT(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100000, 100000}) == 0);
    many();
}

/* Prints the clock before and after each read. */
static void timed(void)
{
    static uint64_t readings_ns[20001];
    for (size_t i = 0; i < COUNT_OF(readings_ns); i++) {
        EXPECT(i == 0 || pread(data, buffer, 1, 0) == 1);
        readings_ns[i] = clock_ns();
    }
    for (size_t i = 0; i < COUNT_OF(readings_ns); i++)
        printf("%llu\n", (unsigned long long)readings_ns[i]);
}

static void plugin(void)
{
    EXPECT(!dlsym(RTLD_DEFAULT, "cuFileRead") && dlerror());
    void *library = dlopen(getenv("PLUGIN"), RTLD_NOW | (getenv("GLOBAL") ? RTLD_GLOBAL : 0));
    expect(library, library ? "" : dlerror());
    /* From here the next `read` is the tracer's; if the tracer were the caller, it would be libc's.
     */
    EXPECT(dlsym(RTLD_NEXT, "read") == dlsym(RTLD_DEFAULT, "read"));
    EXPECT(((bool (*)(void))dlsym(library, "use_cufile"))());
}

int main(int argc, char **argv)
{
    /* clang-format off */
#define ROW(name) {#name, name}
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {ROW(variants), ROW(positions), ROW(not_files), ROW(threads), ROW(hundred),
                     ROW(children), ROW(closes_everything), ROW(many), ROW(signals), ROW(killed),
                     ROW(small_files_only), ROW(timed), ROW(copies), ROW(plugin),
                     ROW(takes_turns), ROW(moved_unseen), ROW(appends)};
    /* clang-format on */
    data = open("data", O_RDONLY);
    for (size_t i = 0; argc == 2 && i < COUNT_OF(scenarios); i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    return 2;
}
