"""`source` and the devices' counters, against /sys/class/block and /proc/self/mountstats."""

import stacks
import truth
from case import LabCase
from harness import MIB, warning_codes

SIZE = 16 * MIB


class Source(LabCase):
    def assertFromDevice(self, devices, direction, *words):
        """The kernel's counters of those devices moved it all, and the run says so."""
        with truth.moved(self, [device.name for device in devices], direction) as moved:
            run = self.one_run("--size", SIZE, "--rw", direction, *words)
        self.assertGreaterEqual(sum(moved.values()), SIZE)
        self.assertEqual(run["path"]["source"], "device", run["path"])
        self.assertFalse(warning_codes(run) & {"page-cache", "source-unknown"})
        counted = {device["name"]: device[f"{direction}_bytes"] for device in run["devices"]}
        self.assertTrue(SIZE <= sum(counted.get(name, 0) for name in moved) <= sum(moved.values()),
                        (counted, moved))

    def assertTellsCacheFromDevice(self, folder, *devices):
        self.assertFromDevice(devices, "write", "--dir", folder)
        self.assertFromDevice(devices, "read", "--dir", folder)
        self.assertFromDevice(devices, "read", "--dir", folder, "--direct off --drop-cache")
        with truth.moved(self, [device.name for device in devices], "read") as moved:
            run = self.one_run("--size", SIZE, "--dir", folder, "--direct off")
        self.assertLess(sum(moved.values()), SIZE / 2)
        self.assertEqual(run["path"]["source"], "page-cache")
        self.assertIn("page-cache", warning_codes(run))

    def test_ext4_on_a_partition(self):
        partition, _ = stacks.partitions(self, stacks.namespace(self, "a"))
        self.assertTellsCacheFromDevice(stacks.file_system(self, "ext4", partition), partition)

    def test_xfs_on_raid_0(self):
        disks = [stacks.namespace(self, serial) for serial in "ae"]
        self.assertTellsCacheFromDevice(
            stacks.file_system(self, "xfs", stacks.raid(self, 0, *disks)), *disks)

    def test_ext4_on_lvm(self):
        disks = [stacks.namespace(self, serial) for serial in "ab"]
        self.assertTellsCacheFromDevice(
            stacks.file_system(self, "ext4", stacks.logical_volume(self, *disks)), *disks)

    def test_btrfs_on_two_partitions_of_a_drive(self):
        partitions = stacks.partitions(self, stacks.namespace(self, "a"))
        self.assertTellsCacheFromDevice(stacks.file_system(self, "btrfs", *partitions), *partitions)

    def test_xfs_on_nvme_over_tcp(self):
        backing = stacks.namespace(self, "a")
        folder = stacks.file_system(self, "xfs", stacks.nvme_over_tcp(self, backing))
        with truth.moved(self, [backing.name], "write") as moved:
            run = self.one_run("--rw write --size", SIZE, "--dir", folder)
        self.assertGreaterEqual(moved[backing.name], SIZE)
        self.assertEqual(run["path"]["source"], "device", run["path"])

    def overlay_with_a_lower_file(self):
        disks = [stacks.namespace(self, serial) for serial in "ae"]
        lower, upper = (stacks.file_system(self, "ext4", disk) for disk in disks)
        self.gpuio("run --rw write --size", SIZE, "--dir", lower)
        return stacks.overlay(self, lower, upper), *disks

    def test_writing_a_lower_file_of_an_overlay_goes_to_the_upper_drive(self):
        merged, lower, upper = self.overlay_with_a_lower_file()
        self.assertFromDevice([lower], "read", "--file", merged / "gpuio.0")
        self.assertFromDevice([upper], "write", "--file", merged / "gpuio.0")
        self.assertFromDevice([upper], "read", "--file", merged / "gpuio.0")

    def test_a_folder_of_an_overlay_is_read_from_the_layers_of_its_files(self):
        merged, lower, upper = self.overlay_with_a_lower_file()
        self.assertFromDevice([lower], "read", "--dir", merged)
        self.assertFromDevice([lower, upper], "read", "--dir", merged, "--files 2")

    def test_a_sweep_reads_the_file_that_it_has_copied_up(self):
        merged, _, _ = self.overlay_with_a_lower_file()
        points = self.result("run --rw write,read --size", SIZE, "--file", merged / "gpuio.0")["points"]
        self.assertEqual([point["runs"][0]["path"]["source"] for point in points], ["device"] * 2)

    def test_nfs_counts_every_read_and_write_call(self):
        exported = stacks.file_system(self, "ext4", stacks.namespace(self, "a"))
        for version in "3", "4.1", "4.2":
            folder = stacks.nfs(self, exported, version)
            for direction, operations in ("write", ["WRITE"]), ("read", ["READ", "READ_PLUS"]):
                with self.subTest(version=version, direction=direction):
                    before = truth.nfs_calls(self, folder, *operations)
                    run = self.one_run("--bs 64k --size 2m --rw", direction, "--dir", folder)
                    sent = truth.nfs_calls(self, folder, *operations) - before
                    (client,) = (device for device in run["devices"] if device["kind"] == "nfs")
                    self.assertTrue(32 <= client[f"{direction}_ops"] <= sent, (client, sent))
                    self.assertEqual(client[f"{direction}_bytes"], 2 * MIB)
                    self.assertEqual(run["path"]["source"], "device")

    def test_nfs_reads_that_the_client_has_cached(self):
        folder = stacks.nfs(self, stacks.file_system(self, "ext4", stacks.namespace(self, "a")), "4.2")
        self.gpuio("run --direct off --size 2m --dir", folder)
        before = truth.nfs_calls(self, folder, "READ", "READ_PLUS")
        run = self.one_run("--direct off --size 2m --dir", folder)
        self.assertEqual(truth.nfs_calls(self, folder, "READ", "READ_PLUS"), before)
        self.assertEqual(run["path"]["source"], "page-cache")
