"""How bounce moves what it stages. Its data is in test_conformance, and its defaults in tests/unit."""

import json
import subprocess

import machine
import pattern
from harness import GPUIO, KIB, MIB, Case, warning_text
from ranks import RanksCase


class InMemory(Case):
    def setUp(self):
        super().setUp()
        self.disk, self.dir = self.dir, self.scratch("/dev/shm")

    def test_sliced_blocks_arrive_whole_in_both_directions(self):
        self.use_gpu()
        size = 24 * MIB + 777
        run = self.one_run(f"--engine bounce --file data --size {size} --bs 5001k --group 1m --rw write --verify")
        self.assertEqual(run["write"]["ops"], 5)
        written = (self.dir / "data").read_bytes()
        self.assertEqual((len(written), pattern.first_wrong(written)), (size, None))
        for words in "--threads 2", "--threads 8 --scatter", "--kernel on --group 2m --offset 13 --depth 1":
            with self.subTest(words):
                run = self.one_run("--engine bounce --file data --bs-mix 3001k:3+4k:1 --verify", words)
                self.assertGreater(run["read"]["bytes"], 23 * MIB)
                self.assertEqual(run["verified_bytes"], run["read"]["bytes"])

    def test_only_memory_is_read_in_slices(self):
        """The stand-in fails any transfer of 1 MiB."""
        self.gpuio("run --engine psync --size 8m --rw write --file", self.disk / "data", "--file data")
        self.use_gpu(only_bytes=MIB, fail_at=1)
        words = "run --engine bounce --host-engine psync --bs 4m --kernel off"
        self.gpuio(words, "--file data", code=3)
        self.gpuio(words, "--file data --depth 1")
        self.gpuio(words, "--group 1m --file", self.disk / "data")

    def test_reads_that_finish_together_cross_in_no_more_than_a_group(self):
        """The stand-in fails any transfer of 8 KiB."""
        self.use_gpu(only_bytes=8 * KIB, fail_at=1)
        words = "run --engine bounce --bs 4k --depth 64 --size 8m --loops 2 --file", self.disk / "data"
        for kernel in "off", "persistent":
            with self.subTest(kernel):
                self.gpuio(*words, "--group 4k --kernel", kernel)
        self.gpuio(*words, "--group 8k --kernel off", code=3)

    def test_a_rare_large_block_does_not_set_the_depth_of_a_mix(self):
        def depth(sizes):
            (point,) = self.result("run --engine libaio --rw randread --threads 16 --dry-run", sizes,
                                   "--size 1g --file", self.disk / "data")["points"]
            return point["jobs"][0]["options"]["depth"]

        if machine.tool(self, "stat", "--file-system", "--format=%T", self.disk) == "tmpfs":
            self.skipTest("needs a folder on a drive")
        self.assertEqual(depth("--bs-mix 4k:99+1m:1"), depth("--bs 4k"))

    def test_a_replay_of_synchronous_reads_keeps_one_in_flight(self):
        self.use_gpu()
        self.gpuio("run --engine psync --file data --size 8m --threads 8 --bs 1m --trace reads")
        (point,) = self.result("replay reads --dir again --engine bounce --flat-out")["points"]
        self.assertEqual(point["jobs"][0]["options"]["depth"], 1)

    def test_gdsio_and_fio_jobs_keep_one_copy_for_each_block(self):
        self.use_gpu()
        (self.dir / "job.fio").write_text("[j]\nfilename=data\nsize=1m\nbs=64k\nioengine=libcufile\n"
                                          "cuda_io=posix\ngpu_dev_ids=0\n")
        self.gpuio("run job.fio --json fio.json")
        self.gpuio("gdsio -f data -d 0 -w 1 -s 1M -i 64K -x 2 -I 0 --json gdsio.json")
        for name in "fio.json", "gdsio.json":
            options = self.saved(name)["points"][0]["jobs"][0]["options"]
            self.assertEqual((options["depth"], options["group"], options["kernel"]), (1, 64 * KIB, "off"))

    def test_a_kernel_that_does_not_load_fails_only_a_run_that_asked_for_it(self):
        self.use_gpu(jit_error=222)
        words = "--engine bounce --file data --size 1m --bs 4k --threads 8"
        self.assertIn("without its kernel", warning_text(self.one_run(words), "degraded"))
        self.assertEqual(warning_text(self.one_run(words, "--scatter --kernel off"), "degraded"), "")
        for kernel in "on", "persistent":
            self.assertIn("loading the kernels", self.gpuio("run", words, "--kernel", kernel, code=3).stderr)


class OnRanks(RanksCase):
    ranks = 2

    def test_no_kernel_persists_unasked_since_ranks_may_share_a_gpu(self):
        self.use_gpu()
        words = "run --engine bounce --size 1m --bs 4k --threads 8 --verify --file"
        (point,) = self.result(words, self.scratch("/dev/shm") / "data")["points"]
        options = point["jobs"][0]["options"]
        self.assertEqual((options["depth"], options["group"], options["kernel"]), (1024, MIB, "on"))

    def test_the_ranks_of_a_host_share_the_depth_that_its_drive_needs(self):
        device, _ = machine.loop_device(self, MIB, options=["--direct-io=on"])
        words = "run --engine io_uring --bs 4k --threads 2 --dry-run --file"
        shared = self.result(words, device)
        alone = json.loads(subprocess.check_output([GPUIO, *words.split(), device, "--json", "-"],
                                                   stderr=subprocess.DEVNULL))
        self.assertEqual(*(result["points"][0]["jobs"][0]["options"]["depth"] * ranks
                           for result, ranks in ((shared, 2), (alone, 1))))
