/* The driver and its GPUs, libcufile and its settings, and the limits of the kernel. */
#include "doctor/doctor_check.h"

#include "gpu/cufile_settings.h"
#include "system/facts.h"
#include "topo/sysfs.h"

#include <errno.h>
#include <liburing.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* An error ends with its remedy, after a semicolon. */
static struct finding split_remedy(struct exam *exam, const char *message, const char *otherwise)
{
    const char *semicolon = strrchr(message, ';');
    if (!semicolon || semicolon[1] != ' ')
        return found_problem(message, otherwise);
    return found_problem(SAY(exam, "%.*s", (int)(semicolon - message), message), semicolon + 2);
}

struct finding examine_driver(struct exam *exam)
{
    const struct gpu_inventory *inventory = exam->inventory;
    if (inventory->cuda_problem.status != STATUS_OK)
        return split_remedy(exam, inventory->cuda_problem.text, "see what nvidia-smi says");
    uint32_t visible = 0;
    for (uint32_t i = 0; i < inventory->count; i++)
        visible += inventory->gpus[i].visible;
    return found_ok(SAY(exam, "%s, CUDA %s, %u x %s%s",
                        *inventory->driver_version ? inventory->driver_version : "unknown version",
                        format_cuda_version(inventory->cuda_version).text, inventory->count,
                        inventory->gpus[0].name,
                        visible < inventory->count ? SAY(exam, " (%u visible)", visible) : ""));
}

struct finding examine_libcufile(struct exam *exam)
{
    const struct gpu_inventory *inventory = exam->inventory;
    if (inventory->cufile_problem.status == STATUS_OK)
        return found_ok(SAY(exam, "%s, %s",
                            inventory->cufile_version
                                ? format_cuda_version(inventory->cufile_version).text
                                : "older than 1.8",
                            inventory->cufile_path));
    if (strcmp(inventory->cufile_problem.text, inventory->cuda_problem.text) == 0)
        return found_unknown("not tried, since CUDA cannot be used", NULL);
    return split_remedy(exam, inventory->cufile_problem.text, "install libcufile anew");
}

struct finding examine_gpu(struct exam *exam)
{
    const struct gpu_info *able = NULL;
    for (uint32_t i = 0; i < exam->inventory->count; i++) {
        const struct gpu_info *gpu = &exam->inventory->gpus[i];
        if (gpu->visible && gpu->lacks_gpudirect)
            return found_problem(SAY(exam, GPU_LACKS_GPUDIRECT, gpu->name),
                                 GPU_LACKS_GPUDIRECT_FIX);
        able = gpu->visible ? gpu : able;
    }
    return able ? found_ok(SAY(exam, "the %s supports GPUDirect", able->name))
                : found_unknown("there is no GPU", NULL);
}

/* The files that cuFile reads, in words; NULL if there is none. */
static const char *name_cufile_json(struct exam *exam, const char *named)
{
    if (!sysfs_exists(CUFILE_SYSTEM_CONFIG))
        return named;
    return named ? SAY(exam, "%s over " CUFILE_SYSTEM_CONFIG, named) : CUFILE_SYSTEM_CONFIG;
}

struct finding examine_cufile_json(struct exam *exam)
{
    if (cufile_variable_is_true("CUFILE_FORCE_COMPAT_MODE"))
        return found_problem("CUFILE_FORCE_COMPAT_MODE sends every transfer through host memory",
                             "unset CUFILE_FORCE_COMPAT_MODE");
    const char *named = getenv("CUFILE_ENV_PATH_JSON");
    named = named && *named ? named : NULL;
    if (named && access(named, F_OK) != 0)
        return found_problem(SAY(exam, "CUFILE_ENV_PATH_JSON names %s, which is missing", named),
                             "correct CUFILE_ENV_PATH_JSON, or unset it");
    const char *files = name_cufile_json(exam, named);
    if (!files)
        return found_ok("there is none, so cuFile uses its defaults");
    if (!exam->cufile_config)
        return split_remedy(exam, exam->cufile_config_problem.text, "make it readable");
    if (json_is_true(json_at(exam->cufile_config, "properties/force_compat_mode")))
        return found_problem(SAY(exam, "%s sends every transfer through host memory", files),
                             "set properties.force_compat_mode to false there");
    return found_ok(SAY(exam, "%s; compatibility mode is %s", files,
                        json_is_false(json_at(exam->cufile_config, "properties/allow_compat_mode"))
                            ? "forbidden, so IO that cannot be peer-to-peer fails"
                            : "allowed"));
}

struct finding examine_io_uring(struct exam *exam)
{
    struct io_uring ring;
    const int result = io_uring_queue_init(2, &ring, 0);
    if (result == 0) {
        io_uring_queue_exit(&ring);
        return found_ok("a ring can be set up");
    }
    uint64_t disabled = 0;
    sysfs_number(&disabled, "/proc/sys/kernel/io_uring_disabled");
    const char *fix = disabled            ? "run `sysctl kernel.io_uring_disabled=0`"
                      : result == -EPERM  ? "allow the io_uring calls in the container's seccomp "
                                            "profile"
                      : result == -ENOMEM ? "raise `ulimit -l`"
                                          : "use a kernel that is built with io_uring";
    return found_problem(SAY(exam, "io_uring cannot be set up: %s", strerror(-result)),
                         SAY(exam, "%s; psync and cuFile work without it", fix));
}

struct finding examine_memlock(struct exam *exam)
{
    /* Sixteen workers with sixteen requests of 1 MiB each. */
    const uint64_t ample_bytes = 256 * MIB;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (limit.rlim_cur == RLIM_INFINITY)
        return found_ok("unlimited");
    const char *size = SAY(exam, "%s", format_bytes((double)limit.rlim_cur).text);
    if (limit.rlim_cur >= ample_bytes)
        return found_ok(size);
    const char *capabilities = sysfs_field(&exam->arena, "CapEff", "/proc/self/status");
    if (strtoull(capabilities, NULL, 16) >> CAP_IPC_LOCK & 1)
        return found_ok(SAY(exam, "%s, which CAP_IPC_LOCK lifts", size));
    return found_problem(
        SAY(exam, "only %s may be locked, which limits registered buffers of io_uring and RDMA",
            size),
        "raise `ulimit -l`: memlock in /etc/security/limits.conf, or `docker run --ulimit "
        "memlock=-1`");
}
