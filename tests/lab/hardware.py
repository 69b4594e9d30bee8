"""The guest's hardware: two NUMA nodes, PCIe switches, NVMe drives and placeholders for GPUs.

    node 0   host bridge ─┬─ switch ─┬─ GPU 0, drives a and b, multipath controller 0
                          │          └─ switch ── GPU 1, drive c
                          └─ drive d
    node 1   host bridge ─── switch ──── GPU 2, drive e, multipath controller 1
             host bridge ─── drive f

A drive's letter is its serial number. Both multipath controllers reach namespace 1, and only
controller 1 reaches namespace 2.
"""

import dataclasses
import itertools
import pathlib

DRIVE_BYTES = 1 << 30
NODE_MEMORY_MIB = 1024
MULTIPATH_SERIAL = "multipath"
SHARED_NSID, PRIVATE_NSID = 1, 2


@dataclasses.dataclass
class Hardware:
    """Collects QEMU's arguments. The methods that add a bus return its name."""

    folder: pathlib.Path
    argv: list[str] = dataclasses.field(default_factory=list)
    numbers: "itertools.count[int]" = dataclasses.field(default_factory=itertools.count)

    def device(self, text: str) -> str:
        name = f"device{next(self.numbers)}"
        self.argv += ["-device", f"{text},id={name}"]
        return name

    def node(self, number: int, cpus: str) -> None:
        self.argv += ["-object", f"memory-backend-ram,id=memory{number},size={NODE_MEMORY_MIB}M",
                      "-numa", f"node,nodeid={number},cpus={cpus},memdev=memory{number}"]

    def host_bridge(self, bus_number: int, node: int) -> str:
        return self.device(f"pxb-pcie,bus=pcie.0,bus_nr={bus_number},numa_node={node}")

    def root_port(self, host_bridge: str) -> str:
        return self.device(f"pcie-root-port,bus={host_bridge},chassis={next(self.numbers)}")

    def switch(self, port: str) -> str:
        return self.device(f"x3130-upstream,bus={port}")

    def port(self, switch: str) -> str:
        return self.device(f"xio3130-downstream,bus={switch},chassis={next(self.numbers)}")

    def gpu(self, port: str) -> None:
        self.device(f"bochs-display,bus={port},romfile=,vgamem=4M")

    def medium(self) -> str:
        name = f"medium{next(self.numbers)}"
        with open(self.folder / name, "wb") as file:
            file.truncate(DRIVE_BYTES)
        self.argv += ["-drive", f"if=none,id={name},file={name},format=raw,cache=unsafe,discard=on"]
        return name

    def drive(self, port: str, serial: str) -> None:
        self.device(f"nvme,bus={port},serial={serial},drive={self.medium()}")

    def multipath(self, first_port: str, second_port: str) -> None:
        subsystem = self.device("nvme-subsys")
        first, second = (self.device(f"nvme,bus={port},serial={MULTIPATH_SERIAL},subsys={subsystem}")
                         for port in (first_port, second_port))
        self.device(f"nvme-ns,bus={first},nsid={SHARED_NSID},shared=on,drive={self.medium()}")
        self.device(f"nvme-ns,bus={second},nsid={PRIVATE_NSID},shared=off,drive={self.medium()}")


def hardware_arguments(folder: pathlib.Path) -> list[str]:
    """Creates the drives' sparse files in `folder`, where QEMU must run."""
    machine = Hardware(folder, ["-machine", "q35", "-smp", "4,sockets=2,cores=2",
                                "-m", f"{2 * NODE_MEMORY_MIB}M"])
    machine.node(0, "0-1")
    machine.node(1, "2-3")
    machine.argv += ["-numa", "dist,src=0,dst=1,val=21"]

    bridge = machine.host_bridge(0x20, node=0)
    outer = machine.switch(machine.root_port(bridge))
    machine.gpu(machine.port(outer))
    machine.drive(machine.port(outer), "a")
    machine.drive(machine.port(outer), "b")
    multipath_port = machine.port(outer)
    inner = machine.switch(machine.port(outer))
    machine.gpu(machine.port(inner))
    machine.drive(machine.port(inner), "c")
    machine.drive(machine.root_port(bridge), "d")

    far = machine.switch(machine.root_port(machine.host_bridge(0x80, node=1)))
    machine.gpu(machine.port(far))
    machine.drive(machine.port(far), "e")
    machine.multipath(multipath_port, machine.port(far))
    machine.drive(machine.root_port(machine.host_bridge(0xc0, node=1)), "f")
    return machine.argv
