"""What the guest's kernel says, read from sysfs and /proc without gpuio."""

import contextlib
import pathlib
import re

PCI_ADDRESS = re.compile(r"[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.\d")


def resolved(case, path):
    return pathlib.PurePosixPath(case.sh(f"realpath -e {path}"))


def pci_address(case, path):
    """Of the PCI device that a path in sysfs lies under."""
    return PCI_ADDRESS.findall(str(resolved(case, path)))[-1]


def drive_address(case, disk):
    return pci_address(case, f"/sys/class/block/{disk.name}")


def numa_node(case, address):
    return int(case.sh(f"cat /sys/bus/pci/devices/{address}/numa_node"))


def node_of_cpu(case, cpu):
    return int(case.sh(f"echo /sys/devices/system/cpu/cpu{cpu}/node*").rsplit("node")[-1])


def distance(case, first, second):
    """nvidia-smi's class for two PCI addresses, from their places in /sys/devices."""
    ways = [resolved(case, f"/sys/bus/pci/devices/{each}").parts[3:] for each in (first, second)]
    shared = [a for a, b in zip(*ways) if a == b]
    if not shared:
        return "NODE" if numa_node(case, first) == numa_node(case, second) else "SYS"
    if len(shared) == 1:
        return "PHB"
    # Below their common switch, each has one downstream port and itself.
    return "PIX" if all(len(way) == len(shared) + 2 for way in ways) else "PXB"


def paths_of(case, namespace):
    """The PCI address of each hidden path of a multipath namespace, matched by its NSID."""
    found = case.sh(f"""
        head=/sys/block/{namespace.name}
        for path in $head/device/nvme*/nvme*c*n*; do
            [[ $(<$path/nsid) != $(<$head/nsid) ]] || echo ${{path##*/}}
        done""").split()
    return {name: pci_address(case, f"/sys/class/block/{name}") for name in found}


def block_bytes(case, name):
    fields = case.sh(f"cat /sys/class/block/{name}/stat").split()
    return {"read": int(fields[2]) * 512, "write": int(fields[6]) * 512}


@contextlib.contextmanager
def moved(case, names, direction):
    """Gives a dictionary that afterwards has the bytes which each block device moved meanwhile."""
    before = {name: block_bytes(case, name)[direction] for name in names}
    result = {}
    yield result
    result.update({name: block_bytes(case, name)[direction] - before[name] for name in names})


def nfs_calls(case, folder, *operations):
    """How often the mount has sent those operations."""
    text = case.sh("cat /proc/self/mountstats").split(f" mounted on {folder} ")[1].split("device ")[0]
    return sum(int(count) for name, count in re.findall(r"(\w+): (\d+)", text) if name in operations)


def checksum(case, path):
    """Of the first 8 MiB on the medium."""
    return case.sh(f"dd if={path} bs=1M count=8 iflag=direct status=none | cksum")
