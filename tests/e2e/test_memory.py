"""Memory is the buffers and a constant, whatever the size of the file or the length of the run."""

import shutil
import subprocess
import unittest

from harness import GPU_ENGINES, HOST_ENGINES, PATIENCE_SECONDS, Case, has_sanitizer

# Python's own figure for a child starts from the size of Python, which would hide the growth.
TIME = shutil.which("time")
SLACK_KIB = 1024
LAYOUT_BUFFERS_KIB = 16 * 4096  # at most


@unittest.skipUnless(TIME, "needs GNU time")
class PeakMemory(Case):
    def peak_kib(self, *words):
        """Of the supervisor or the runner, whichever is larger."""
        # AddressSanitizer would hold on to all that was freed, and to each distinct call stack.
        env = {**self.env, "ASAN_OPTIONS": "quarantine_size_mb=0:malloc_context_size=2"}
        done = subprocess.run([TIME, "--format=%M", *self.command("run", *words)], cwd=self.dir,
                              env=env, text=True, capture_output=True, timeout=PATIENCE_SECONDS)
        return int(self.checked(done, 0).stderr.splitlines()[-1])

    def assert_constant(self, job, small, large):
        # Under AddressSanitizer's allocator the peak of one command varies by 0.7 MiB, and rises as
        # much again on a loaded machine.
        slack_kib = 3 * SLACK_KIB if has_sanitizer() else SLACK_KIB
        self.assertLess(self.peak_kib(job, large), self.peak_kib(job, small) + slack_kib)

    def test_the_measure_sees_the_buffers(self):
        job = "--engine psync --rw write --verify --file data --size 16m --bs"
        self.assertGreater(self.peak_kib(job, "16m"), self.peak_kib(job, "4k") + 8 * SLACK_KIB)

    def test_a_huge_range_and_millions_of_requests(self):
        self.assert_constant("--engine null --rw randread --bs 4k", "--size 1m",
                             "--size 1000t --ops 4m")

    def test_laying_out_and_verifying_a_larger_file(self):
        job = "--engine psync --rw randread --verify --file data"
        layout_kib = self.peak_kib(job, "--size 256m")
        self.assertLess(layout_kib, self.peak_kib(job) + LAYOUT_BUFFERS_KIB + 16 * SLACK_KIB)
        self.assert_constant(job, "--size 1m", "--size 256m")

    def test_a_longer_run_on_each_engine(self):
        self.use_gpu(delay_us=0)
        self.gpuio("run --file data --size 1m")
        for engine in HOST_ENGINES + GPU_ENGINES:
            with self.subTest(engine):
                self.assert_constant(f"--engine {engine} --file data --rw randrw --bs 512 --verify "
                                     "--direct off", "--ops 10k", "--ops 50k")
