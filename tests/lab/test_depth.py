"""The default depth, against the kernel's count of the requests that slow devices hold."""

import stacks
from case import LabCase

# So long that the emulated CPUs can fill every queue before the first request ends.
DELAY_MS = 2000


class DefaultDepth(LabCase):
    def start(self, *words):
        """Leaves a run going until the test ends."""
        command = self.shell_command("run --rw randread --bs 4k --runtime 10m", *words)
        process = self.sh(f"{command} &>/dev/null & echo $!").strip()
        self.undo(f"kill {process}; while [[ -e /proc/{process} ]]; do sleep 0.1; done")

    def await_reads_in_flight(self, count, *devices):
        self.wait_for(" && ".join(f"read -r reads _ </sys/block/{device.name}/inflight && ((reads >= {count}))"
                                  for device in devices))

    def in_flight(self, *words):
        (point,) = self.result("run --rw randread --bs 4k --dry-run", *words)["points"]
        return point["jobs"][0]["options"]["depth"] * point["jobs"][0]["options"]["threads"]

    def test_one_drive_is_filled_and_more_threads_add_no_queue(self):
        (drive,) = stacks.slow_drives(self, 1, DELAY_MS, parallelism=256)
        self.assertEqual([self.in_flight("--file", drive, "--threads", threads) for threads in (1, 4, 16)],
                         [256] * 3)
        self.start("--threads 4 --file", drive)
        self.await_reads_in_flight(256, drive)

    def test_each_drive_of_an_array_of_eight_is_filled(self):
        self.use_gpus()
        drives = stacks.slow_drives(self, 8, DELAY_MS, parallelism=512)
        self.start("--engine bounce --threads 4 --file", stacks.raid_without_superblock(self, *drives))
        self.await_reads_in_flight(192, *drives)

    def test_every_thread_of_an_nfs_server_is_kept_busy(self):
        disk = stacks.namespace(self, "a")
        device = stacks.mapped(self, disk, "linear")
        folder = stacks.nfs(self, stacks.file_system(self, "xfs", device), "4.2")
        self.gpuio("run --rw write --size 64m --engine psync --file", folder / "data")
        self.assertEqual(self.in_flight("--file", folder / "data"), 1024)
        self.sh(f"echo 1 >/proc/sys/vm/drop_caches; {stacks.remap_script(disk, 'delay', DELAY_MS)}")
        self.start("--file", folder / "data")
        self.undo(stacks.remap_script(disk, "linear"))  # or the queue would take minutes to drain
        # Each of the server's threads then sleeps on the disk, in state D.
        self.wait_for("(($(grep -hs ' (nfsd) D ' /proc/[0-9]*/stat | wc -l) == $(</proc/fs/nfsd/threads)))")
