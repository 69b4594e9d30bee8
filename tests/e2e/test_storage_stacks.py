"""From a path to its PCI devices: on this machine's own devices, and on made-up sysfs trees for
what the lab's guest lacks, such as NICs, Lustre, VMD, ANA and links of several rates."""

import os
import pathlib
import socket
import subprocess

from harness import Case
from machines import gpu, host_bridge, machine, nic, nvme, switch, device

DRIVES = {"nvme0": "05", "nvme1": "06", "nvme2": "85"}
PORTS = {"ib0": ("07", "mlx5_0"), "ib1": ("87", "mlx5_1"), "eth0": ("08", None), "eth1": ("88", None)}


def hex_address(text):
    return socket.inet_aton(text)[::-1].hex().upper()


class Tree(Case):
    """Two sockets, each with a switch that holds a GPU, drives and NICs."""

    def setUp(self):
        super().setUp()
        self.root = self.dir / "root"
        self.mounts, self.routes, self.minor = [], [], 0
        (self.dir / "m.xml").write_text(machine("two sockets", [
            [host_bridge("00", switch("01", gpu("04"), nvme("05", None), nvme("06", None),
                                      nic("07", "ib0", "mlx5_0"), nic("08", "eth0")),
                         device("30", "0104", "8086:201d"))],
            [host_bridge("80", switch("81", gpu("84"), nvme("85", None),
                                      nic("87", "ib1", "mlx5_1"), nic("88", "eth1")))]], 2))
        self.env.update(GPUIO_SYSROOT=str(self.root), HWLOC_XMLFILE=str(self.dir / "m.xml"))
        for name, bus in DRIVES.items():
            self.controller(name, f"{self.pci(bus)}/nvme", transport="pcie")
        for name, (bus, hca) in PORTS.items():
            self.kernel_object("net", name, f"{self.pci(bus)}/net")
            self.link(f"/sys/class/net/{name}/device", self.pci(bus))
            if hca:
                self.kernel_object("infiniband", hca, f"{self.pci(bus)}/infiniband")
        self.mount("/", "tmpfs", "tmpfs")

    def write(self, path, text=""):
        file = self.root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text + "\n")

    def link(self, path, target):
        file = self.root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.symlink_to(self.root / target.lstrip("/"))

    def pci(self, bus):
        return f"/sys/devices/pci0000:{bus[0]}0/0000:{bus[0]}0:01.0/0000:{bus}:00.0"

    def kernel_object(self, kind, name, parent, **files):
        for key, text in {"uevent": "", **files}.items():
            self.write(f"{parent}/{name}/{key}", text)
        self.link(f"/sys/class/{kind}/{name}", f"{parent}/{name}")

    def controller(self, name, parent="/sys/devices/virtual/nvme-fabrics/ctl", **files):
        self.kernel_object("nvme", name, parent, **files)

    def block(self, name, parent="/sys/devices/virtual/block", slaves=(), **files):
        self.minor += 1
        self.kernel_object("block", name, parent, dev=f"259:{self.minor}", **files)
        self.link(f"/sys/dev/block/259:{self.minor}", f"{parent}/{name}")
        for slave in slaves:
            self.link(f"{parent}/{name}/slaves/{slave}", f"/sys/class/block/{slave}")

    def drives(self):
        for name in DRIVES:
            self.block(f"{name}n1", f"/sys/class/nvme/{name}")
            self.block(f"{name}n1p1", f"/sys/class/block/{name}n1", partition="1")

    def subsystem(self, namespace, *controllers):
        folder = "/sys/devices/virtual/nvme-subsystem/nvme-subsys7"
        self.block(namespace, folder)
        for name in controllers:
            self.block(f"{namespace[:-2]}c{name[4:]}n1", f"/sys/class/nvme/{name}")
            self.write(f"/sys/class/nvme/{name}/state", "live")

    def mount(self, point, fs_type, source, options="rw", block=None):
        number = (self.root / f"sys/class/block/{block}/dev").read_text().strip() if block else "0:50"
        self.mounts.append(f"{len(self.mounts) + 20} 1 {number} / {point} rw,noatime shared:1 - "
                           f"{fs_type} {source} {options}")
        self.write("/proc/self/mountinfo", "\n".join(self.mounts))

    def route(self, network, netmask, interface, metric=0):
        self.routes.append(f"{interface}\t{hex_address(network)}\t00000000\t0001\t0\t0\t{metric}\t"
                           f"{hex_address(netmask)}\t0\t0\t0")
        head = "Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT"
        self.write("/proc/net/route", "\n".join([head, *self.routes]))

    def fabric_routes(self):
        self.route("0.0.0.0", "0.0.0.0", "eth0")
        self.route("10.1.0.0", "255.255.0.0", "ib0")
        self.route("10.1.2.0", "255.255.255.0", "ib1")

    def site(self, *words):
        (site,) = self.result("topo", list(words or ["/data/new/file"]))["paths"]
        return site

    def assertBuses(self, site, *buses):
        self.assertEqual([found["pci"] for found in site["devices"]],
                         [f"0000:{bus}:00.0" for bus in buses], site)


def nearest(site):
    return [(found["index"], found["class"]) for found in site["nearest_gpus"]]


class BlockStacks(Tree):
    def test_the_deepest_and_latest_mount_counts_and_its_name_is_unescaped(self):
        self.drives()
        self.mount(r"/my\040data", "xfs", "/dev/nvme0n1", block="nvme0n1")
        self.mount(r"/my\040data", "xfs", "/dev/nvme1n1", block="nvme1n1")
        self.assertBuses(self.site("/my data/f"), "06")
        self.assertTrue(self.site("/my database")["in_memory"])

    def test_multipath_uses_only_the_live_paths_with_the_best_access(self):
        self.subsystem("nvme0n1", "nvme1", "nvme2")
        self.assertBuses(self.site("/dev/nvme0n1"), "06", "85")
        self.write("/sys/class/block/nvme0c1n1/ana_state", "non-optimized")
        self.assertBuses(self.site("/dev/nvme0n1"), "85")
        self.write("/sys/class/nvme/nvme2/state", "connecting")
        self.assertBuses(self.site("/dev/nvme0n1"), "06")

    def test_drive_behind_vmd_takes_its_place(self):
        self.controller("nvme5", "/sys/devices/pci0000:00/0000:30:00.0/pci10001:00/10001:01:00.0/nvme")
        self.block("nvme5n1", "/sys/class/nvme/nvme5")
        site = self.site("/dev/nvme5n1")
        self.assertEqual([found["pci"] for found in site["devices"]], ["10001:01:00.0"])
        self.assertEqual(nearest(site), [(0, "PHB")])

    def test_raid_adds_up_its_members_links(self):
        self.drives()
        self.block("md0", slaves=["nvme0n1p1", "nvme1n1p1"])
        self.block("md0p1", "/sys/class/block/md0", partition="1")
        self.mount("/data", "ext4", "/dev/md0p1", block="md0p1")
        site = self.site()
        self.assertBuses(site, "05", "06")
        self.assertEqual(site["link"]["bytes_per_second"], 7877e6)

    def test_loop_whose_file_seems_to_lie_on_itself(self):
        self.block("loop0", **{"loop/backing_file": "/data/a.img"})
        self.mount("/data", "ext4", "/dev/loop0", block="loop0")
        self.assertIn("cannot be seen", self.site()["unknown"])

    def test_overlay_in_a_container_is_unknown_until_near_says(self):
        self.mount("/", "overlay", "overlay", "rw,lowerdir=/var/l,upperdir=/var/u,workdir=/var/w")
        self.assertRegex(self.gpuio("topo /data").stdout, "unknown: the layers of the overlay.*--near")
        self.assertBuses(self.site("/data", "--near", "nvme2"), "85")

    def test_other_file_systems_say_that_they_are_unknown(self):
        self.mount("/data", "wekafs", "default")
        site = self.site()
        self.assertIn("wekafs", site["unknown"])
        self.assertEqual((site["nearest_gpus"], site["link"]), ([], None))


class NetworkStacks(Tree):
    def test_nfs_over_rdma_takes_the_most_specific_route(self):
        self.fabric_routes()
        self.mount("/data", "nfs", "s:/x", "rw,mountaddr=9.9.9.9,proto=rdma,addr=10.1.2.3")
        site = self.site()
        self.assertBuses(site, "87")
        self.assertEqual((site["nics"], site["hcas"]), (["ib1"], ["mlx5_1"]))

    def test_nfs_over_tcp_through_a_vlan_on_a_bond(self):
        for name, lowers in ("bond0", ["eth0", "eth1"]), ("bond0.7", ["bond0"]):
            self.kernel_object("net", name, "/sys/devices/virtual/net")
            for lower in lowers:
                self.link(f"/sys/class/net/{name}/lower_{lower}", f"/sys/class/net/{lower}")
        self.route("0.0.0.0", "0.0.0.0", "ib0", metric=200)
        self.route("0.0.0.0", "0.0.0.0", "bond0.7", metric=100)
        self.mount("/data", "nfs4", "s:/x", "rw,proto=tcp,addr=192.0.2.1")
        self.assertBuses(self.site(), "08", "88")
        self.write("/sys/class/net/bond0/bonding/mode", "active-backup 1")
        self.write("/sys/class/net/bond0/bonding/active_slave", "eth1")
        self.assertBuses(self.site(), "88")

    def test_nfs_over_ipv6(self):
        def line(network, bits, interface):
            return f"{network:0<32} {bits:02x} {0:032} 00 {0:032} 00000100 1 0 00000001 {interface}"

        self.write("/proc/net/ipv6_route", line("", 0, "eth0") + "\n" + line("20010db8", 33, "eth1"))
        self.mount("/data", "nfs4", "s:/x", "rw,proto=tcp6,addr=2001:db8:7fff::1")
        self.assertBuses(self.site(), "88")
        self.mount("/data", "nfs4", "s:/x", "rw,proto=tcp6,addr=2001:db8:8000::1")
        self.assertBuses(self.site(), "08")

    def test_nfs_with_local_ports_is_near_a_gpu_at_each(self):
        self.fabric_routes()
        self.mount("/data", "nfs", "s:/x", "rw,localports=10.1.1.255-10.1.2.0,addr=10.1.2.3")
        site = self.site()
        self.assertBuses(site, "07", "87")
        self.assertEqual(nearest(site), [(0, "PIX"), (1, "PIX")])

    def test_nfs_with_no_route(self):
        self.mount("/data", "nfs", "s:/x", "rw,addr=192.0.2.1")
        self.assertEqual(self.site()["unknown"], "no route leads to 192.0.2.1")

    def test_a_slow_network_port_is_narrower_than_its_slot(self):
        self.write("/sys/class/infiniband/mlx5_1/ports/1/state", "4: ACTIVE")
        self.write("/sys/class/infiniband/mlx5_1/ports/1/rate", "100 Gb/sec (4X EDR)")
        self.write("/sys/class/net/eth0/speed", "25000")
        self.assertEqual(self.site("--near", "ib1")["link"],
                         {"name": "the network port of mlx5_1", "bytes_per_second": 12.5e9})
        self.assertEqual(self.site("--near", "eth0")["link"]["bytes_per_second"], 3.125e9)

    def test_nvme_over_fabrics(self):
        self.fabric_routes()
        self.controller("nvme7", transport="rdma", address="traddr=10.1.9.9,trsvcid=4420")
        self.controller("nvme8", transport="tcp", address="traddr=10.1.9.9,host_iface=eth1")
        self.subsystem("nvme7n1", "nvme7", "nvme8")
        self.assertBuses(self.site("/dev/nvme7n1"), "07", "88")

    def test_lustre_by_lnets_table_then_its_parameter_then_the_route(self):
        self.fabric_routes()
        self.mount("/data", "lustre", "10.1.2.8@o2ib,10.1.2.9@o2ib:10.1.2.10@o2ib:/fs")
        site = self.site()
        self.assertBuses(site, "87")
        self.assertIn("LNet", site["caveat"])
        self.assertNotIn("mlx5", site["link"]["name"])
        self.write("/sys/module/lnet/parameters/networks", "tcp(eth0),o2ib0(ib0[0],ib1[1])")
        site = self.site()
        self.assertBuses(site, "07", "87")
        self.assertIsNone(site["caveat"])
        self.write("/sys/kernel/debug/lnet/nis",
                   "nid  status alive\n0@lo  up 0\n10.1.0.5@o2ib  up -1\n10.1.2.5@o2ib1  up -1")
        self.assertBuses(self.site(), "07")


class GpuLinks(Tree):
    def test_an_idle_gpus_link_counts_as_what_both_ends_can_do(self):
        for address, speed in ("04:00.0", "32.0"), ("02:00.0", "16.0"):
            self.write(f"/sys/bus/pci/devices/0000:{address}/max_link_speed", f"{speed} GT/s PCIe")
        self.write("/sys/bus/pci/devices/0000:04:00.0/current_link_width", "16")
        self.assertEqual([found["link"] for found in self.result("topo")["gpus"]], [31508e6, 15754e6])


class ThisMachine(Case):
    def disk_under(self, path):
        number = os.stat(path).st_dev
        folder = pathlib.Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}").resolve()
        if not folder.exists() or "virtual" in folder.parts:
            self.skipTest(f"{path} is not straight on a disk")
        return folder

    def assertOn(self, site, folder):
        (found,) = site["devices"]
        self.assertEqual(found["pci"], [part for part in folder.parts if part.count(":") == 2][-1])
        self.assertIn(site["disks"][0], folder.parts)

    def test_root_disk(self):
        self.assertOn(self.result("topo /")["paths"][0], self.disk_under("/"))

    def test_loop_device(self):
        disk = self.disk_under(self.dir)
        (self.dir / "image").write_bytes(bytes(1 << 20))
        try:
            loop = subprocess.run(["losetup", "--find", "--show", self.dir / "image"], text=True,
                                  capture_output=True, check=True).stdout.strip()
        except (OSError, subprocess.CalledProcessError):
            self.skipTest("no loop device")
        self.addCleanup(subprocess.run, ["losetup", "--detach", loop], check=True)
        (self.dir / "link").symlink_to(loop)
        (site,) = self.result("topo link")["paths"]
        self.assertOn(site, disk)
        self.assertEqual(site["block"], os.path.basename(loop))

    def test_a_missing_path_is_refused(self):
        self.assertIn("No such file", self.gpuio("topo nothing", code=2).stderr)
