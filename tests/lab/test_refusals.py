"""Writes to what the kernel is using are refused, even with --overwrite."""

import stacks
import truth
from case import LabCase

WRITE = "run --rw write --overwrite --size 1m --file"


class InUse(LabCase):
    def setUp(self):
        super().setUp()
        self.disk = stacks.namespace(self, "a")
        self.first, self.second = stacks.partitions(self, self.disk)

    def assertRefused(self, path, says="in use"):
        self.sh("sync")
        before = truth.checksum(self, path)
        self.assertRegex(self.gpuio(WRITE, path, code=2).stderr, says)
        self.assertEqual(truth.checksum(self, path), before)

    def assertWritten(self, path):
        before = truth.checksum(self, path)
        self.gpuio(WRITE, path)
        self.assertNotEqual(truth.checksum(self, path), before)

    def image(self):
        path = stacks.file_system(self, "ext4", self.first) / "image"
        self.sh(f"truncate -s 64M {path}")
        return path

    def test_a_mounted_partition_and_its_disk(self):
        stacks.file_system(self, "ext4", self.first, options="ro")
        self.assertRefused(self.first)
        self.assertRefused(self.disk)
        self.assertWritten(self.second)

    def test_members_of_an_array_and_of_a_volume(self):
        stacks.raid(self, 0, self.first, stacks.namespace(self, "b"))
        stacks.logical_volume(self, member := stacks.namespace(self, "c"))
        self.assertRefused(self.first)
        self.assertRefused(member)

    def test_a_partition_behind_a_mounted_loop_device(self):
        loop = stacks.loop(self, self.first)
        stacks.file_system(self, "ext4", loop, options="ro")
        self.assertRefused(self.first, f"in use behind {loop}")
        self.assertRefused(self.disk, f"in use behind {loop}")
        self.assertWritten(self.second)
        self.gpuio("run --size 1m --file", self.first)

    def test_only_the_partition_that_a_loop_device_on_the_disk_covers(self):
        start = int(self.sh(f"cat /sys/class/block/{self.second.name}/start")) * 512
        stacks.loop(self, self.disk, f"--offset {start}")
        self.assertRefused(self.second)
        self.assertWritten(self.first)

    def test_a_file_behind_a_mounted_loop_device_and_a_second_loop_on_it(self):
        image = self.image()
        stacks.file_system(self, "ext4", stacks.loop(self, image), options="ro")
        self.assertRefused(image)
        self.assertRefused(stacks.loop(self, image))

    def test_a_loop_device_only_while_what_is_under_it_is_mounted(self):
        self.assertWritten(stacks.loop(self, self.second))
        loop = stacks.loop(self, self.first)
        stacks.file_system(self, "ext4", self.first, options="ro")
        self.assertRefused(loop, f"lies on {self.first}, which is mounted")

    def test_a_partition_while_nvmet_exports_it(self):
        export = stacks.nvmet_export(self, self.first)
        self.assertRefused(self.first, "in use by the NVMe target")
        self.assertRefused(self.disk, "in use by the NVMe target")
        self.assertWritten(self.second)
        self.sh(f"echo 0 >{export}/enable")
        self.assertWritten(self.first)

    def test_a_file_that_nvmet_exports(self):
        stacks.nvmet_export(self, image := self.image())
        self.assertRefused(image, "in use by the NVMe target")

    def test_a_partition_that_the_scsi_target_exports_as_a_file(self):
        backstore = "/sys/kernel/config/target/core/fileio_0/lab"
        self.sh(f"""modprobe target_core_file; mkdir -p {backstore}; cd {backstore}
                    echo fd_dev_name={self.first} >control; echo 1 >enable""")
        self.undo(f"rmdir {backstore}")
        self.assertRefused(self.first, "in use by the SCSI target")
