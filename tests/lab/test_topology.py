"""`topo` and placement, against lstopo and sysfs."""

import xml.etree.ElementTree

import stacks
import truth
from case import LabCase
from harness import warning_codes

# The nearest of the three GPUs to each drive, by hardware.py.
NEAREST = {"a": [(0, "PIX")], "c": [(1, "PIX")], "d": [(0, "PHB"), (1, "PHB")], "e": [(2, "PIX")],
           "f": [(2, "NODE")]}


def nearest(site):
    return [(gpu["index"], gpu["class"]) for gpu in site["nearest_gpus"]]


class Machine(LabCase):
    def test_gpus_and_drives_are_those_that_lstopo_finds(self):
        root = xml.etree.ElementTree.fromstring(self.sh("lstopo-no-graphics --whole-io --of xml"))
        expected = {}
        for package in root.iterfind(".//object[@type='Package']"):
            node = int(package.find("object[@type='NUMANode']").get("os_index"))
            for device in package.iterfind(".//object[@type='PCIDev']"):
                kind = {"01": "nvme", "03": "gpu"}[device.get("pci_type")[:2]]
                expected[device.get("pci_busid")] = kind, node
        self.assertEqual(len(expected), 11)
        topology = self.result("topo")
        found = {part["pci"]: (part.get("kind", "gpu"), part["numa"])
                 for part in topology["gpus"] + topology["devices"] if part.get("kind") != "storage"}
        self.assertEqual(found, expected)

    def test_distances_follow_the_tree_in_sysfs(self):
        topology = self.result("topo")
        drives = {device["pci"] for device in topology["devices"] if device["kind"] == "nvme"}
        pairs = [pair for pair in topology["distances"] if pair["device"] in drives]
        for pair in pairs:
            self.assertEqual(pair["class"], truth.distance(self, pair["gpu"], pair["device"]), pair)
        self.assertEqual({pair["class"] for pair in pairs}, {"PIX", "PXB", "PHB", "NODE", "SYS"})

    def test_each_node_has_its_cpus(self):
        nodes = [each for each in self.result("topo")["tree"]["children"] if each["kind"] == "numa"]
        self.assertEqual([node["cpus"] for node in nodes],
                         self.sh("cat /sys/devices/system/node/node*/cpulist").split())


class Stacks(LabCase):
    def assertOn(self, site, *disks):
        self.assertCountEqual(site["disks"], [disk.name for disk in disks])
        self.assertCountEqual([device["pci"] for device in site["devices"]],
                              [truth.drive_address(self, disk) for disk in disks])

    def test_a_raw_drive_has_its_nearest_gpus_and_no_mount(self):
        for serial, gpus in NEAREST.items():
            disk = stacks.namespace(self, serial)
            site = self.site(disk)
            self.assertOn(site, disk)
            self.assertEqual((nearest(site), site["fs_type"]), (gpus, None))

    def test_a_partition(self):
        disk = stacks.namespace(self, "e")
        _, partition = stacks.partitions(self, disk)
        site = self.site(stacks.file_system(self, "ext4", partition))
        self.assertOn(site, disk)
        self.assertEqual((site["fs_type"], site["block"]), ("ext4", partition.name))

    def test_lvm_on_raid_lists_each_drive_once(self):
        disks = [stacks.namespace(self, serial) for serial in "abe"]
        first, second = stacks.partitions(self, disks[0])
        array = stacks.raid(self, 0, first, disks[1], disks[2])
        site = self.site(stacks.file_system(self, "xfs", stacks.logical_volume(self, array, second)))
        self.assertOn(site, *disks)
        self.assertEqual(nearest(site), [(0, "SYS")])

    def test_btrfs_has_all_its_members_and_no_others(self):
        disks = [stacks.namespace(self, serial) for serial in "aebf"]
        folder = stacks.file_system(self, "btrfs", *disks[:2])
        stacks.file_system(self, "btrfs", *disks[2:])
        self.assertOn(self.site(folder), *disks[:2])

    def test_a_loop_device_leads_to_what_its_file_lies_on(self):
        disk = stacks.namespace(self, "c")
        image = stacks.file_system(self, "xfs", disk) / "image"
        self.sh(f"truncate -s 64M {image} {self.dir}/image")
        loop = stacks.loop(self, image)
        self.sh(f"rm {image}")
        site = self.site(stacks.file_system(self, "ext4", loop))
        self.assertOn(site, disk)
        self.assertEqual(site["block"], loop.name)
        self.assertTrue(self.site(stacks.loop(self, self.dir / "image"))["in_memory"])

    def test_an_overlay_leads_to_the_layer_that_has_the_file(self):
        disks = [stacks.namespace(self, serial) for serial in "ae"]
        lower, upper = (stacks.file_system(self, "ext4", disk) for disk in disks)
        self.sh(f"mkdir {lower}/folder; echo old >{lower}/folder/old")
        merged = stacks.overlay(self, lower, upper)
        self.assertOn(self.site(merged / "folder/old"), disks[0])
        self.assertOn(self.site(merged), disks[1])
        self.assertOn(self.site(stacks.mount(self, f"--bind {merged}/folder") / "old"), disks[0])

    def test_a_server_on_this_machine_has_no_device(self):
        exported = stacks.file_system(self, "ext4", stacks.namespace(self, "a"))
        fabric = stacks.nvme_over_tcp(self, stacks.namespace(self, "b"))
        for path in stacks.nfs(self, exported, "4.2"), fabric:
            site = self.site(path)
            self.assertEqual((site["devices"], site["unknown"]),
                             ([], "the server, 127.0.0.1, is this machine"))


class Placement(LabCase):
    def test_a_worker_runs_and_allocates_on_its_drives_node(self):
        for serial in "ae":
            disk = stacks.namespace(self, serial)
            node = truth.numa_node(self, truth.drive_address(self, disk))
            command = self.shell_command("run --file", disk, "--size 8m --bs 4m --depth 2",
                                         "--runtime 1h --rate-iops 10 --json result.json")
            cpus, pages = self.sh(f"""
                ({command.replace('; env', '; exec env')}) >/dev/null 2>&1 &
                trap "kill $!; wait" EXIT
                until read -r reads _ </sys/block/{disk.name}/stat; ((reads > ${{first:=$reads}} + 20))
                do kill -0 $!; sleep 0.1; done
                read -r runner _ </proc/$!/task/$!/children || true
                grep -h Cpus_allowed_list /proc/$runner/task/*/status | grep -v - | cut -f2 | sort -u
                echo /; grep -E 'anon=[0-9]{{4}}' /proc/$runner/numa_maps""").split("/", 1)
            self.assertEqual(truth.node_of_cpu(self, int(cpus)), node)
            self.assertIn(f"N{node}=", pages)
            self.assertNotIn(f"N{1 - node}=", pages)

    def test_the_nearest_gpu_is_taken_and_a_far_one_is_warned_of(self):
        gpus = self.use_gpus()
        disk = stacks.namespace(self, "e")
        for words, far in ([], False), (["--gpu", 0], True):
            (point,) = self.result("run --engine bounce --size 1m --file", disk, words)["points"]
            (worker,), (run,) = point["jobs"][0]["workers"], point["runs"]
            gpu = gpus[worker["gpu"]]
            self.assertEqual(truth.distance(self, gpu, truth.drive_address(self, disk)),
                             "SYS" if far else "PIX")
            self.assertEqual(worker["distance"], "SYS" if far else "PIX")
            self.assertEqual(truth.node_of_cpu(self, worker["cpu"]), truth.numa_node(self, gpu))
            self.assertEqual("far-placement" in warning_codes(run), far)
