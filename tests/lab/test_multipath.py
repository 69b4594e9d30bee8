"""Native NVMe multipath, against the counters of the hidden paths."""

import stacks
import truth
from case import LabCase
from hardware import PRIVATE_NSID, SHARED_NSID
from harness import MIB, warning_codes

SIZE = 8 * MIB


class Multipath(LabCase):
    def read(self, device, *words):
        """The only point of a read, and the addresses of the controllers that carried it."""
        paths = truth.paths_of(self, device)
        with truth.moved(self, paths, "read") as moved:
            (point,) = self.result("run --engine bounce --bs 64k --size", SIZE, "--file", device,
                                   *words)["points"]
        return point, [paths[name] for name, count in moved.items() if count >= SIZE / 8]

    def test_a_private_namespace_has_only_its_controller(self):
        device = stacks.multipath(self, PRIVATE_NSID)
        (address,) = truth.paths_of(self, device).values()
        site = self.site(device)
        self.assertEqual([found["pci"] for found in site["devices"]], [address])
        (gpu,) = site["nearest_gpus"]
        self.assertEqual((gpu["class"], truth.distance(self, gpu["pci"], address)), ("PIX", "PIX"))

    def test_controllers_go_by_their_own_names_and_models(self):
        devices = {device["pci"]: device for device in self.result("topo")["devices"]}
        for address in truth.paths_of(self, stacks.multipath(self, SHARED_NSID)).values():
            name, model = self.sh(f"cd /sys/bus/pci/devices/{address}/nvme; ls; cat */model").split("\n")
            found = devices[address]
            self.assertEqual((found["name"], found["names"], found["model"]),
                             (name, [name], model.strip()))

    def test_an_export_names_no_hidden_path(self):
        self.sh(f"lstopo-no-graphics --of xml | sed '/HostName/d' >{self.dir}/m.xml")
        self.assertRegex(self.sh(f"cat {self.dir}/m.xml"), r"nvme\d+c\d+n\d+")
        self.assertNotRegex(self.gpuio("topo --all --xml m.xml").stdout, r"nvme\d+c\d+n\d+")

    def test_under_the_numa_policy_a_worker_has_the_path_that_its_io_takes(self):
        gpus = self.use_gpus()
        device = stacks.multipath(self, SHARED_NSID, "numa")
        for words, expected in (("", "PIX"), ("--gpu 1", "PXB"), ("--gpu 2", "PIX"),
                                ("--gpu 2 --cpus 0", "SYS"), ("--cpus 3", "PIX"), ("--numa 1", "PIX")):
            with self.subTest(words):
                point, (used,) = self.read(device, words)
                (worker,) = point["jobs"][0]["workers"]
                self.assertEqual(truth.distance(self, gpus[worker["gpu"]], used), expected)
                self.assertEqual(worker["distance"], expected)
                self.assertIn(self.sh(f"ls /sys/bus/pci/devices/{used}/nvme"), worker["reason"])
                self.assertEqual("far-placement" in warning_codes(point["runs"][0]), expected == "SYS")

    def test_under_the_numa_policy_a_gpu_at_each_controller_is_nearest(self):
        site = self.site(stacks.multipath(self, SHARED_NSID, "numa"))
        self.assertEqual([(gpu["index"], gpu["class"]) for gpu in site["nearest_gpus"]],
                         [(0, "PIX"), (2, "PIX")])

    def restore_nearest_paths(self):
        """Linux 6.1 keeps each node on the path that round robin left it on, until a rescan."""
        device = stacks.multipath(self, SHARED_NSID, "numa")
        self.sh(f"echo 1 | tee /sys/block/{device.name}/device/nvme*/rescan_controller")
        for name, address in truth.paths_of(self, device).items():
            cpus = self.sh(f"cat /sys/bus/pci/devices/{address}/local_cpulist")
            self.wait_for(f"""before=$(</sys/class/block/{name}/stat)
                              taskset -c {cpus} dd if={device} of=/dev/null bs=4k count=1 iflag=direct
                              [[ $before != "$(</sys/class/block/{name}/stat)" ]]""")

    def test_round_robin_takes_every_path_so_the_worst_counts(self):
        gpus = self.use_gpus()
        self.addCleanup(self.restore_nearest_paths)
        point, used = self.read(stacks.multipath(self, SHARED_NSID, "round-robin"), "--gpu 2")
        self.assertCountEqual([truth.distance(self, gpus[2], each) for each in used], ["PIX", "SYS"])
        self.assertEqual(point["jobs"][0]["workers"][0]["distance"], "SYS")

    def test_the_source_is_the_device_wherever_the_kernel_counts(self):
        self.use_gpus()
        device = stacks.multipath(self, SHARED_NSID)
        for path in device, stacks.partitions(self, device)[0]:
            (point,) = self.result("run --size", SIZE, "--file", path)["points"]
            self.assertEqual(point["runs"][0]["path"]["source"], "device", point["runs"][0]["path"])
