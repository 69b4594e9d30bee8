"""How bounce moves what it stages, and its defaults. Its data is in test_conformance too."""

import pattern
from harness import KIB, MIB, Case, warning_text
from ranks import RanksCase


class InMemory(Case):
    def setUp(self):
        super().setUp()
        self.disk, self.dir = self.dir, self.scratch("/dev/shm")

    def settings(self, words):
        (point,) = self.result("run --engine bounce --size 64m --dry-run", words)["points"]
        options = point["jobs"][0]["options"]
        return options["depth"], options["group"], options["kernel"]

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
        words = "run --engine bounce --host-engine psync --bs 4m"
        self.gpuio(words, "--file data", code=3)
        self.gpuio(words, "--file data --depth 1")
        self.gpuio(words, "--group 1m --file", self.disk / "data")

    def test_a_kernel_is_the_default_only_where_it_gains(self):
        self.use_gpu()
        many = "--file data --threads 8"
        for words, expected in (
            (f"{many} --bs 4k", (256, 256 * KIB, "persistent")),
            (f"{many} --bs 64k --scatter", (16, 256 * KIB, "persistent")),
            (f"{many} --bs 4k --group 512k", (512, 512 * KIB, "persistent")),
            (f"{many} --bs 4k --kernel on", (1024, MIB, "on")),
            (f"{many} --bs 1m --kernel on", (4, MIB, "on")),
            (f"{many} --bs-mix 4k:9+512k:1", (8, MIB, "on")),
            (f"{many} --bs 1m", (2, 256 * KIB, "persistent")),
            ("--file data --bs 16k --kernel persistent", (64, 256 * KIB, "persistent")),
            ("--model synthetic --dir . --threads 8", (4, 2 * MIB, "off")),
            (f"{many} --bs 16m", (2, 256 * KIB, "persistent")),
            (f"{many} --bs 32m", (1, 256 * KIB, "persistent")),
            (f"--file {self.disk}/data --threads 8 --bs 16m --host-engine psync", (1, 16 * MIB, "off")),
            (f"{many} --bs 64k --depth 1", (1, 64 * KIB, "off")),
            (f"{many} --bs 64k --rw write", (32, 512 * KIB, "off")),
            ("--file data --bs 64k", (32, 512 * KIB, "off")),
            (f"--file {self.disk}/data --threads 8 --bs 4k", (512, 256 * KIB, "off")),
            (f"--file {self.disk}/data --bs 4k --scatter", (512, 256 * KIB, "on")),
            (f"--file {self.disk}/data --bs 2m --scatter", (4, 2 * MIB, "off")),
        ):
            with self.subTest(words):
                self.assertEqual(self.settings(words), expected)

    def test_a_replay_of_synchronous_reads_keeps_them_whole(self):
        self.use_gpu()
        self.gpuio("run --engine psync --file data --size 8m --threads 8 --bs 1m --trace reads")
        (point,) = self.result("replay reads --dir again --engine bounce --flat-out")["points"]
        options = point["jobs"][0]["options"]
        self.assertEqual((options["depth"], options["group"], options["kernel"]), (1, MIB, "off"))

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
