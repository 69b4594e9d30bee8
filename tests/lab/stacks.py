"""Builds storage in the guest for one test, and takes it down afterwards.

Each function takes the test, and returns the path of a device or of a mounted folder.
"""

import pathlib

from hardware import MULTIPATH_SERIAL

NVMET = "/sys/kernel/config/nvmet"
MKFS = {"ext4": "mkfs.ext4 -q -F -b 4096 -E lazy_itable_init=0,lazy_journal_init=0",
        "xfs": "mkfs.xfs -q -f -K", "btrfs": "mkfs.btrfs -q -f -d raid0"}
SETTLE = "udevadm settle --timeout=300"


def retried(command):
    """The kernel releases the files of a ring, a loop device or an NFS client in the background."""
    return f"for _ in {{1..300}}; do {command} && exit; sleep 0.2; done; exit 1"


def namespace(case, serial, nsid=1):
    """A blank NVMe namespace. Names change between boots, so it is found by its serial number."""
    device = pathlib.PurePosixPath(case.sh(f"""
        for disk in /sys/block/nvme*; do
            read -r serial <$disk/device/serial; read -r nsid <$disk/nsid
            if [[ $serial == {serial} && $nsid == {nsid} && $(<$disk/hidden) == 0 ]]; then
                echo /dev/${{disk##*/}}
            fi
        done"""))
    case.assertRegex(str(device), r"^/dev/nvme\d+n\d+$")
    case.undo(retried(f"blkdiscard -f {device} && blockdev --rereadpt {device} && {SETTLE}"))
    return device


def multipath(case, nsid, iopolicy="numa"):
    device = namespace(case, MULTIPATH_SERIAL, nsid)
    case.sh(f"echo {iopolicy} >/sys/block/{device.name}/device/iopolicy")
    return device


def partitions(case, disk):
    """Two, of 400 MiB each."""
    case.sh(f"printf ',400M\\n,400M\\n' | sfdisk -q {disk}; {SETTLE}")
    return [disk.with_name(f"{disk.name}p{number}") for number in (1, 2)]


def mount(case, words):
    folder = case.folder()
    case.sh(f"mount {words} {folder}")
    case.undo(retried(f"umount {folder}"))
    return folder


def file_system(case, kind, *devices, options="defaults"):
    names = " ".join(map(str, devices))
    case.sh(f"{MKFS[kind]} {names}; udevadm trigger {names}; {SETTLE}")
    members = "".join(f",device={device}" for device in devices[1:])
    return mount(case, f"-t {kind} -o {options}{members} {devices[0]}")


def slow_drives(case, count, delay_ms, parallelism):
    """Devices of 1 GiB that hold no data, and serve that many requests at once."""
    case.sh("udevadm control --stop-exec-queue")  # or it would read them for minutes
    case.undo(f"udevadm control --start-exec-queue; {SETTLE}")
    case.sh(f"modprobe null_blk nr_devices={count} gb=1 irqmode=2 completion_nsec={delay_ms * 1000000} "
            f"hw_queue_depth={parallelism} no_sched=1")
    case.undo(retried("modprobe -r null_blk"))
    return [pathlib.PurePosixPath(f"/dev/nullb{number}") for number in range(count)]


def raid(case, level, *members):
    case.sh(f"mdadm --create /dev/md0 --quiet --run --assume-clean --level={level} "
            f"--raid-devices={len(members)} {' '.join(map(str, members))}; {SETTLE}")
    case.undo(retried("mdadm --stop --quiet /dev/md0"))
    return pathlib.PurePosixPath("/dev/md0")


def raid_without_superblock(case, *members):
    """RAID 0 over devices that keep no data."""
    case.sh("MDADM_NO_UDEV=1 mdadm --build /dev/md0 --quiet --level=0 --chunk=64 "
            f"--raid-devices={len(members)} {' '.join(map(str, members))}")
    case.undo(retried("MDADM_NO_UDEV=1 mdadm --stop --quiet /dev/md0"))
    return pathlib.PurePosixPath("/dev/md0")


def logical_volume(case, *members):
    """Striped over the members."""
    case.sh(f"vgcreate -q lab {' '.join(map(str, members))}; "
            f"lvcreate -q -y -n data -L 512m -i {len(members)} lab; {SETTLE}")
    case.undo(retried("vgremove -q -f lab"))
    return pathlib.PurePosixPath("/dev/mapper/lab-data")


def mapper_table(device, target, arguments):
    return f'"0 $(blockdev --getsz {device}) {target} {device} 0 {arguments}"'


def mapped(case, device, target, arguments=""):
    """A device-mapper target over all of the device, such as `delay` with its milliseconds."""
    case.sh(f"dmsetup create lab --table {mapper_table(device, target, arguments)}; {SETTLE}")
    case.undo(retried("dmsetup remove lab"))
    return pathlib.PurePosixPath("/dev/mapper/lab")


def remap_script(device, target, arguments=""):
    """The script that gives the device of `mapped` another target, even while it is in use."""
    return (f"dmsetup load lab --table {mapper_table(device, target, arguments)}; "
            "dmsetup suspend --nolockfs lab; dmsetup resume lab")


def loop(case, backing, options=""):
    device = pathlib.PurePosixPath(
        case.sh(f"modprobe loop; losetup --find --show {options} {backing}; {SETTLE}"))
    case.undo(f"losetup --detach {device}; " + retried(f"[[ ! -e /sys/block/{device.name}/loop ]]"))
    return device


def overlay(case, lower, upper):
    """Takes two mounted folders. The upper layer is the folder `data` in the second."""
    case.sh(f"mkdir {upper}/data {upper}/work")
    return mount(case, f"-t overlay -o lowerdir={lower},upperdir={upper}/data,workdir={upper}/work o")


def nvmet_export(case, backing):
    """Offers a device or a file over TCP on loopback. Returns the namespace's folder in configfs."""
    subsystem, port = f"{NVMET}/subsystems/lab", f"{NVMET}/ports/1"
    case.sh(f"""
        modprobe -a nvmet-tcp nvme-tcp
        mkdir {subsystem} {subsystem}/namespaces/1 {port}
        cd {subsystem}; echo 1 >attr_allow_any_host; echo tcp >attr_serial
        cd namespaces/1; echo -n {backing} >device_path; echo 1 >enable
        cd {port}; echo tcp >addr_trtype; echo ipv4 >addr_adrfam
        echo 127.0.0.1 >addr_traddr; echo 4420 >addr_trsvcid
        ln -s {subsystem} subsystems/lab""")
    case.undo(f"rm {port}/subsystems/lab; rmdir {port} {subsystem}/namespaces/1 {subsystem}")
    return f"{subsystem}/namespaces/1"


def nvme_over_tcp(case, backing):
    nvmet_export(case, backing)
    # On a loaded host, the default keep-alive timeout of 5 s could end the connection.
    case.sh("echo transport=tcp,traddr=127.0.0.1,trsvcid=4420,nqn=lab,keep_alive_tmo=600 >/dev/nvme-fabrics")
    case.undo("nvme disconnect --nqn lab")
    case.wait_for("lsblk -dno SERIAL | grep -x tcp")
    case.sh(SETTLE)
    return namespace(case, "tcp")


def nfs(case, exported, version):
    """The server starts on first use and stays up."""
    case.sh("""
        [[ -e /proc/fs/nfsd/threads ]] && exit
        modprobe -a nfsd nfsv3 nfsv4; mount -t nfsd nfsd /proc/fs/nfsd
        mkdir -p /run/rpcbind /var/lib/nfs/v4recovery
        rpcbind; rpc.mountd; rpc.nfsd --host 127.0.0.1 4
        echo Y >/proc/fs/nfsd/v4_end_grace""")
    case.sh(f"exportfs -o rw,no_root_squash,no_subtree_check,fsid=0 127.0.0.1:{exported}")
    case.undo("exportfs -ua; exportfs -f")
    source = exported if version == "3" else "/"
    return mount(case, f"-t nfs -o vers={version},nolock 127.0.0.1:{source}")
