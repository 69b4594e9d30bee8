/* The calls to nvidia-fs. There is no such module here, so a seccomp filter lets them succeed. */
#include "cufile_inside.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MODULE_REQUEST(number) _IOW('t', number, int)
enum { MODULE_READ = 2, MODULE_WRITE = 4, MODULE_BATCH = 8 };

struct module_io {
    uint64_t shadow_address, file_offset, size_bytes, fence, result;
    uint64_t file[4];
    int fd;
    uint8_t sync : 1, high_priority : 1, allow_reads : 1, use_keys : 1, operation : 3;
};

void module_open(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, ~0xffU),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, MODULE_REQUEST(0), 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO), /* errno 0 */
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    if (!setting("MODULE_REFUSES", 0) &&
        (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
         syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) != 0))
        breach("the stand-in for nvidia-fs needs seccomp");
}

bool module_take(const struct request *request, bool in_batch)
{
    const struct module_io io = {.size_bytes = request->size_bytes, .operation = request->write};
    const struct {
        uint64_t id, count;
        const struct module_io *entries;
    } batch = {0, 1, &io};
    return (in_batch
                ? ioctl(-1, MODULE_REQUEST(MODULE_BATCH), &batch)
                : ioctl(-1,
                        request->write ? MODULE_REQUEST(MODULE_WRITE) : MODULE_REQUEST(MODULE_READ),
                        &io)) == 0;
}
