#include "system/facts.h"

#include "system/lustre.h"
#include "topo/sysfs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

struct short_text format_cuda_version(int version)
{
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%d.%d", version / 1000, version % 1000 / 10);
    return out;
}

const char *nvidia_fs_version(struct arena *arena)
{
    const char *version = sysfs_line(arena, "/sys/module/nvidia_fs/version");
    return *version ? version : sysfs_line(arena, "/proc/driver/nvidia-fs/version");
}

static void set_text(json_t *object, const char *key, const char *text)
{
    json_object_set_new(object, key, json_text(text && *text ? text : NULL));
}

static const char *os_name(struct arena *arena)
{
    const char *name = sysfs_field(arena, "PRETTY_NAME", "/etc/os-release");
    if (*name != '"')
        return name;
    return arena_printf(arena, "%.*s", (int)strcspn(name + 1, "\""), name + 1);
}

static json_t *slurm_facts(void)
{
    static const char *const keys[][2] = {
        {"job_id", "SLURM_JOB_ID"},           {"step_id", "SLURM_STEP_ID"},
        {"job_name", "SLURM_JOB_NAME"},       {"cluster", "SLURM_CLUSTER_NAME"},
        {"partition", "SLURM_JOB_PARTITION"}, {"nodes", "SLURM_JOB_NODELIST"},
    };
    if (!getenv("SLURM_JOB_ID"))
        return json_null();
    json_t *slurm = json_object();
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        set_text(slurm, keys[i][0], getenv(keys[i][1]));
    return slurm;
}

static json_t *gpu_facts(const struct gpu_inventory *inventory)
{
    json_t *gpus = json_array();
    for (uint32_t i = 0; i < inventory->count; i++) {
        const struct gpu_info *gpu = &inventory->gpus[i];
        json_array_append_new(
            gpus, json_pack("{s:o, s:o, s:s, s:o, s:o, s:o}", "index", json_count(gpu->index),
                            "name", json_text(gpu->name), "pci", pci_format(gpu->pci).text, "uuid",
                            json_text(gpu->uuid), "memory_bytes",
                            json_count_if(gpu->memory_bytes > 0, gpu->memory_bytes), "bar1_bytes",
                            json_count_if(gpu->bar1_bytes > 0, gpu->bar1_bytes)));
    }
    return gpus;
}

json_t *system_facts(const struct gpu_inventory *inventory)
{
    struct arena arena = {0};
    struct utsname names = {0};
    uname(&names);
    json_t *system = json_object();
    set_text(system, "host", names.nodename);
    set_text(system, "kernel", names.release);
    set_text(system, "arch", names.machine);
    set_text(system, "os", os_name(&arena));
    set_text(system, "product", sysfs_line(&arena, "/sys/class/dmi/id/product_name"));
    set_text(system, "cpu", sysfs_field(&arena, "model name", "/proc/cpuinfo"));
    json_object_set_new(system, "cpus", json_integer(sysconf(_SC_NPROCESSORS_ONLN)));
    set_text(system, "cpu_governor",
             sysfs_line(&arena, "/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"));
    json_object_set_new(system, "memory_bytes",
                        json_integer(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)));
    const int cuda = inventory ? inventory->cuda_version : 0;
    const int cufile = inventory ? inventory->cufile_version : 0;
    set_text(system, "driver", inventory ? inventory->driver_version : NULL);
    set_text(system, "cuda", cuda ? format_cuda_version(cuda).text : NULL);
    set_text(system, "cufile", cufile ? format_cuda_version(cufile).text : NULL);
    set_text(system, "nvidia_fs", nvidia_fs_version(&arena));
    json_object_set_new(system, "gpus", inventory ? gpu_facts(inventory) : json_null());
    json_object_set_new(system, "slurm", slurm_facts());
    arena_free(&arena);
    return system;
}

static json_t *drive_facts(struct arena *arena, const char *disk)
{
    const char *folder = arena_printf(arena, "/sys/class/block/%s", disk);
    json_t *drive = json_object();
    set_text(drive, "name", disk);
    set_text(drive, "model", sysfs_line(arena, "%s/device/model", folder));
    const char *firmware =
        sysfs_line(arena, "%s/device/firmware_rev", folder); /* NVMe, else SCSI */
    set_text(drive, "firmware", *firmware ? firmware : sysfs_line(arena, "%s/device/rev", folder));
    /* The scheduler in use is the one in brackets. */
    const char *schedulers = sysfs_line(arena, "%s/queue/scheduler", folder);
    const char *chosen = strchr(schedulers, '[');
    set_text(drive, "scheduler",
             chosen ? arena_printf(arena, "%.*s", (int)strcspn(chosen + 1, "]"), chosen + 1)
                    : schedulers);
    uint64_t max_request_kib = 0;
    sysfs_number(&max_request_kib, "%s/queue/max_sectors_kb", folder);
    json_object_set_new(drive, "max_request_bytes",
                        json_count_if(max_request_kib > 0, max_request_kib * KIB));
    return drive;
}

json_t *storage_facts(const struct storage *storage)
{
    if (!storage)
        return json_null();
    struct arena arena = {0};
    json_t *facts = json_object(), *drives = json_array(), *pci = json_array();
    set_text(facts, "fs_type", storage->fs_type);
    set_text(facts, "mount_point", storage->mount_point);
    set_text(facts, "mount_source", storage->mount_source);
    set_text(facts, "mount_options", storage->mount_options);
    set_text(facts, "block", storage->block);
    for (size_t i = 0; i < storage->disk_count; i++)
        json_array_append_new(drives, drive_facts(&arena, storage->disks[i]));
    for (size_t i = 0; i < storage->pci_count; i++)
        json_array_append_new(pci, json_string(pci_format(storage->pci[i]).text));
    json_object_set_new(facts, "drives", drives);
    json_object_set_new(facts, "pci", pci);
    if (storage->kind == STORAGE_LUSTRE)
        json_object_set_new(facts, "lustre", lustre_facts(storage->path));
    arena_free(&arena);
    return facts;
}
