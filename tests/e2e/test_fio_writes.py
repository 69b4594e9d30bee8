"""A fio job's writes and syncs are the system calls that fio itself makes."""

import re
import shutil
import subprocess
import unittest

import machine
from harness import KIB, Case


@unittest.skipUnless(shutil.which("fio") and shutil.which("strace"), "needs fio and strace")
class BesideFio(Case):
    def calls_of_both(self, settings):
        """The system calls of fio and of gpuio on the job's file, each in a folder of its own."""
        (self.dir / "job.fio").write_text("[job]\nfilename=data\nrw=write\nsize=64k\nbs=4k\n" + settings)
        machine.tool(self, "strace", "-o", "/dev/null", "true")
        self.env["ASAN_OPTIONS"] = "detect_leaks=0"  # it cannot run under ptrace
        calls = []
        for name, command in ("fio", ["fio"]), ("gpuio", self.command("run")):
            folder = self.dir / name
            folder.mkdir()
            subprocess.run(["strace", "-ff", "-y", "-s", "0", "-o", "log", *command, "../job.fio"], cwd=folder,
                           env=self.env, check=True, capture_output=True)
            log = "".join(path.read_text() for path in folder.glob("log.*"))
            calls.append(re.findall(rf"^(\w+)\(\d+<[^>]*/{name}/data[^>]*>.* = (\d+)$", log, re.M))
        return calls

    def test_fdatasync_is_no_fsync(self):
        for calls in self.calls_of_both("fdatasync=1"):
            names = [name for name, _ in calls]
            self.assertIn(names.count("fdatasync"), (15, 16, 17))  # the tools differ at the file's ends
            self.assertNotIn("fsync", names)

    def test_overwrite_has_a_new_file_written_first(self):
        for calls in self.calls_of_both("overwrite=1"):
            written = sum(int(size) for name, size in calls if "write" in name)
            self.assertEqual(written // (4 * KIB), 2 * 16)  # gpuio also marks a new file as its own
