/* The file system, mount and drives under a path. */
#include "doctor/doctor_check.h"

#include "base/arith.h"
#include "base/text.h"
#include "doctor/probe_file.h"
#include "system/facts.h"
#include "system/filesystem.h"
#include "topo/mount.h"
#include "topo/nvme.h"
#include "topo/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { P2P_ALIGN_BYTES = 4096, TMPFS_FIRST_CUFILE = 1170, MIRROR_FIRST_CUFILE = 1190 };

#define USE_SUPPORTED_STORAGE "use ext4 or XFS on NVMe, or a network file system over RDMA"

static bool is_one_of(struct exam *exam, const char *word, const char *words)
{
    return strstr(SAY(exam, " %s ", words), SAY(exam, " %s ", word)) != NULL;
}

static bool cufile_is_before(const struct exam *exam, int version)
{
    return exam->inventory && exam->inventory->cufile_version &&
           exam->inventory->cufile_version < version;
}

struct finding examine_file_system(struct exam *exam)
{
    const char *type = exam->storage->fs_type;
    if (exam->storage->is_raw_device)
        return found_ok("none: it is a raw block device");
    if (!*type)
        return found_unknown("the path's mount is not in /proc/self/mountinfo",
                             "for a chroot, first run `mount --rbind ROOT ROOT` outside it");
    const char *mount = SAY(exam, "%s at %s", type, exam->storage->mount_point);
    if (is_one_of(exam, type, "ext4 xfs nfs nfs4 lustre wekafs gpfs beegfs scatefs virtiofs"))
        return found_ok(mount);
    if (filesystem_is_memory(exam->storage) && cufile_is_before(exam, TMPFS_FIRST_CUFILE))
        return found_problem(SAY(exam, "%s is memory, whose files libcufile %s may refuse", mount,
                                 format_cuda_version(exam->inventory->cufile_version).text),
                             USE_SUPPORTED_STORAGE
                             "; libcufile 1.17 takes them in compatibility mode");
    if (filesystem_is_memory(exam->storage) || starts_with(type, "fuse") ||
        is_one_of(exam, type, "overlay zfs btrfs"))
        return found_problem(SAY(exam, "%s works in compatibility mode at best", mount),
                             strcmp(type, "overlay") == 0
                                 ? "mount the host's storage into the container as a volume"
                                 : USE_SUPPORTED_STORAGE);
    return found_unknown(SAY(exam, "%s is not known to support GPUDirect Storage", mount),
                         "ask its vendor, or " USE_SUPPORTED_STORAGE);
}

/* cuFile looks for the words in the mount table, which leaves out an option that is the default. */
static struct finding examine_ext4_options(struct exam *exam)
{
    const struct storage *storage = exam->storage;
    const char *mode = mount_option(&exam->arena, storage->mount_options, "data");
    if (mode && strcmp(mode, "ordered") == 0)
        return found_ok(storage->mount_options);
    const char *remount =
        strcmp(storage->mount_point, "/") == 0
            ? "boot with rootflags=data=ordered"
            : SAY(exam, "unmount %s and mount it with `-o data=ordered`, also in /etc/fstab",
                  storage->mount_point);
    if (mode)
        return found_problem(
            SAY(exam, "ext4 is mounted with data=%s, and cuFile needs data=ordered", mode),
            remount);
    /* This list has the defaults too, and a mode whenever there is a journal. */
    const char *all = SAY(exam, "/proc/fs/ext4/%s/options", storage->block ? storage->block : "");
    if (sysfs_exists("%s", all) && !*sysfs_field(&exam->arena, "data", all))
        return found_problem(
            "this ext4 has no journal, and cuFile needs the mount option data=ordered",
            SAY(exam, "add one with `tune2fs -O has_journal /dev/%s`, then %s", storage->block,
                remount));
    return found_problem("ext4 is mounted without an explicit data=ordered, which cuFile must see "
                         "even where it is the default",
                         remount);
}

struct finding examine_mount_options(struct exam *exam)
{
    const struct storage *storage = exam->storage;
    if (storage->is_raw_device)
        return found_ok("none are needed");
    if (!*storage->fs_type)
        return found_unknown("the mount was not found", NULL);
    if (filesystem_uses_dax(storage))
        return found_problem("with dax the CPU copies the data, and no device does DMA",
                             "mount it with `-o dax=never`");
    if (strcmp(storage->fs_type, "ext4") == 0)
        return examine_ext4_options(exam);
    const char *protocol = mount_option(&exam->arena, storage->mount_options, "proto");
    if (storage->kind == STORAGE_NFS && !(protocol && starts_with(protocol, "rdma")))
        return found_problem(SAY(exam, "NFS is mounted with proto=%s, and peer-to-peer needs RDMA",
                                 protocol ? protocol : "tcp"),
                             "mount it with `-o proto=rdma,port=20049`");
    if (storage->kind == STORAGE_LUSTRE && strstr(storage->mount_source, "@tcp"))
        return found_unknown("Lustre is mounted through a TCP address, and peer-to-peer needs RDMA",
                             "look for an o2ib network in `lnetctl net show`");
    return found_ok(storage->mount_options);
}

/* What stands between the file system and its NVMe drives, which `drives` describes. */
static struct finding examine_stack(struct exam *exam, const char *drives)
{
    const char *block = exam->storage->block ? exam->storage->block : "";
    const char *level = sysfs_line(&exam->arena, "/sys/class/block/%s/md/level", block);
    if (starts_with(block, "loop"))
        return found_problem(SAY(exam, "%s is a loop device, which does no DMA", block),
                             "use a path on the drive itself");
    if (starts_with(block, "dm-"))
        return found_unknown(
            SAY(exam, "%s, under the device mapper (%s), which cuFile may refuse", drives, block),
            "if the read below is not p2p, put the file system on the drives or on md RAID 0");
    if (!*level)
        return found_ok(drives);
    if (strcmp(level, "raid0") == 0 ||
        (is_one_of(exam, level, "raid1 raid10") && !cufile_is_before(exam, MIRROR_FIRST_CUFILE)))
        return found_ok(SAY(exam, "%s of %s", level, drives));
    return found_problem(SAY(exam, "%s is %s, which this cuFile does not support", block, level),
                         "use RAID 0, or RAID 1 or 10 with libcufile 1.19 or later");
}

/* The transport of a controller in use that is neither PCIe nor RDMA, or NULL. */
static const char *transport_without_dma(struct exam *exam, const char *disk)
{
    for (const char **path = nvme_controllers(&exam->arena, disk, -1); *path; path++) {
        const char *transport = sysfs_line(&exam->arena, "%s/transport", *path);
        if (*transport && !is_one_of(exam, transport, "pcie rdma"))
            return transport;
    }
    return NULL;
}

struct finding examine_drives(struct exam *exam)
{
    const struct storage *storage = exam->storage;
    const char *names = NULL;
    if (storage->kind == STORAGE_MEMORY)
        return found_ok("none: the files are in memory");
    if (storage->kind == STORAGE_UNKNOWN && filesystem_is_networked(storage))
        return found_ok("on the servers");
    if (filesystem_is_networked(storage)) {
        for (size_t i = 0; i < storage->hca_count; i++)
            names = list_add(exam, names, ", ", storage->hcas[i]);
        return names ? found_ok(SAY(exam, "on the servers, through %s", names))
                     : found_unknown("on the servers, and no RDMA adapter was found for them",
                                     "look for an active port in `rdma link`");
    }
    for (size_t i = 0; i < storage->disk_count; i++) {
        const char *disk = storage->disks[i];
        const char *transport = transport_without_dma(exam, disk);
        if (!starts_with(disk, "nvme") && !starts_with(disk, "sfd")) /* ScaleFlux */
            return found_problem(
                SAY(exam, "%s is not an NVMe drive, so it cannot reach GPU memory", disk),
                USE_SUPPORTED_STORAGE);
        if (transport)
            return found_problem(SAY(exam, "%s is NVMe over %s, not RDMA", disk, transport),
                                 "connect it with `nvme connect -t rdma`");
        names = list_add(exam, names, ", ", disk);
    }
    return names ? examine_stack(exam, names)
                 : found_unknown(storage->unknown_reason ? storage->unknown_reason
                                                         : "no drive was found",
                                 NULL);
}

struct finding examine_udev(struct exam *exam)
{
    const struct storage *storage = exam->storage;
    if (!storage->block)
        return storage->kind == STORAGE_UNKNOWN && !filesystem_is_networked(storage) &&
                       !sysfs_exists("/run/udev/data")
                   ? found_unknown("/run/udev/data is missing; cuFile needs it for a local drive",
                                   "in a container, add `-v /run/udev:/run/udev:ro`")
                   : found_ok("not needed without a block device");
    const char *number = sysfs_line(&exam->arena, "/sys/class/block/%s/dev", storage->block);
    if (!*number)
        return found_unknown(SAY(exam, "sysfs has no device number for %s", storage->block), NULL);
    const char *path = SAY(exam, "/run/udev/data/b%s", number);
    const bool exists = sysfs_exists("%s", path);
    if (exists && (storage->is_raw_device || *sysfs_field(&exam->arena, "E:ID_FS_USAGE", path)))
        return found_ok(SAY(exam, "%s describes %s", path, storage->block));
    const char *detail = SAY(exam, "the udev data for %s (%s) %s, so cuFile refuses its files",
                             storage->block, path, exists ? "lacks ID_FS_USAGE" : "is missing");
    if (sysfs_exists("/run/udev/control"))
        return found_problem(
            detail, SAY(exam, "run `udevadm trigger /dev/%s` on the host", storage->block));
    return found_problem(
        detail, SAY(exam,
                    "in a container, add `-v /run/udev:/run/udev:ro`; with no udev at all, run "
                    "`mkdir -p /run/udev/data; blkid -p -o udev /dev/%s | sed 's/^/E:/' >%s`",
                    storage->block, path));
}

/* The alignment that the kernel asks of O_DIRECT on this file: 0 if it has none, -1 if unknown. */
static int64_t direct_alignment_bytes(int fd)
{
#ifdef STATX_DIOALIGN
    struct statx info;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_DIOALIGN, &info) == 0 && info.stx_mask & STATX_DIOALIGN)
        return MAX(info.stx_dio_offset_align, info.stx_dio_mem_align);
#endif
    (void)fd;
    return -1;
}

struct finding examine_o_direct(struct exam *exam)
{
    struct specimen specimen;
    struct error error;
    if (!specimen_open(&specimen, exam->storage->path, &error))
        return found_unknown("there is no file to try it on", NULL);
    const int refusal = fcntl(specimen.fd, F_SETFL, O_DIRECT) == 0 ? 0 : errno;
    const bool ignored = direct_alignment_bytes(specimen.fd) == 0;
    specimen_close(&specimen);
    if (refusal)
        return found_problem(SAY(exam, "the file system refuses O_DIRECT: %s", strerror(refusal)),
                             "use --direct off; for peer-to-peer, " USE_SUPPORTED_STORAGE);
    if (ignored)
        return found_problem("O_DIRECT is accepted, but goes through the page cache",
                             "turn off data journalling, encryption and verity for these files");
    return found_ok(filesystem_is_memory(exam->storage)
                        ? "accepted, though it still copies from memory"
                        : "accepted");
}

struct finding examine_alignment(struct exam *exam)
{
    const char *block = exam->storage->block;
    uint64_t start_sector = 0, need_bytes = 0;
    if (block && sysfs_number(&start_sector, "/sys/class/block/%s/start", block) &&
        start_sector * SECTOR_BYTES % P2P_ALIGN_BYTES)
        return found_problem(SAY(exam, "%s starts at sector %ju, which is no multiple of 4 KiB",
                                 block, (uintmax_t)start_sector),
                             "make the partition anew, on a 1 MiB boundary");
    if (block)
        sysfs_number(&need_bytes, "/sys/class/block/%s/queue/logical_block_size", block);
    if (block && !need_bytes)
        sysfs_number(&need_bytes, "/sys/class/block/%s/../queue/logical_block_size", block);
    struct specimen specimen;
    struct error error;
    if (specimen_open(&specimen, exam->storage->path, &error)) {
        need_bytes = MAX(need_bytes, (uint64_t)MAX(direct_alignment_bytes(specimen.fd), 0));
        specimen_close(&specimen);
    }
    if (!need_bytes)
        return found_unknown("the file system does not say what O_DIRECT needs; peer-to-peer "
                             "needs multiples of 4 KiB",
                             NULL);
    const char *need = SAY(exam, "%s", format_bytes((double)need_bytes).text);
    if (need_bytes > P2P_ALIGN_BYTES)
        return found_problem(SAY(exam, "O_DIRECT needs multiples of %s, so 4 KiB IO fails", need),
                             SAY(exam, "keep --bs, --align and --offset multiples of %s", need));
    return found_ok(SAY(exam, "O_DIRECT needs multiples of %s, and peer-to-peer of 4 KiB", need));
}
