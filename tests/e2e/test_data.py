"""What gpuio writes never repeats, and a file of many writes still verifies."""

import random
import shutil
import subprocess

import pattern
from harness import FIXTURES, GPU_ENGINES, HOST_ENGINES, KIB, MIB, Case
from ranks import RanksCase

RELEASED = FIXTURES / "data-0.1"


def bodies(*files):
    """A sample from the middle of each 4 KiB, where no header tells blocks apart."""
    return [contents[at:at + 64] for contents in files for at in range(2 * KIB, len(contents), 4 * KIB)]


class DataCase(Case):
    def contents(self, name="data"):
        return (self.dir / name).read_bytes()

    def assert_all_differ(self, *files):
        samples = bodies(*files)
        self.assertEqual(len(set(samples)), len(samples))


class NeverRepeats(DataCase):
    def test_two_default_writes_put_together_do_not_compress(self):
        if not shutil.which("zstd"):
            self.skipTest("needs zstd")
        self.use_gpu()
        for engine in GPU_ENGINES + HOST_ENGINES:
            with self.subTest(engine):
                both = b""
                for _ in range(2):
                    self.one_run("--file data --rw write --size 4m --bs 16k --threads 2 --engine", engine)
                    both += self.contents()
                packed = subprocess.run(["zstd", "--long", "-c"], input=both, capture_output=True,
                                        check=True).stdout
                self.assertGreater(len(packed), 0.98 * len(both))
                self.assert_all_differ(both)

    def test_a_large_file_repeats_no_block(self):
        self.one_run("--engine psync --file data --rw write --size 40m")
        self.assert_all_differ(self.contents())

    def test_layouts_of_two_commands_differ(self):
        for name in "ab":
            self.one_run("--engine psync --size 256k --file", name)
        self.assert_all_differ(self.contents("a"), self.contents("b"))

    def test_each_write_of_a_run_has_its_own_data(self):
        if not shutil.which("strace"):
            self.skipTest("needs strace")
        self.env["ASAN_OPTIONS"] = "detect_leaks=0"  # which cannot work under ptrace
        self.launcher = ["strace", "-ff", "-o", "calls", "-xx", "-s", "128", "-e", "trace=pwrite64"]
        for words in ("--loops 3 --warmup 10ms --repeat 2", "--zipf 1.2 --ops 300",
                      "--threads 2 --split off --loops 2", "--bs 512 --ops 300"):
            with self.subTest(words):
                self.gpuio("run --engine psync --file data --rw randwrite --size 64k --bs 4k", words)
                writes = []
                for path in self.dir.glob("calls.*"):
                    writes += [line.split('"')[1][4 * 64:] for line in path.read_text().splitlines()
                               if line.startswith("pwrite64") and '"...' in line]
                    path.unlink()
                self.assertGreaterEqual(len(writes), 64)
                self.assertEqual(len(set(writes)), len(writes))

    def test_the_seed_chooses_the_offsets_and_the_result_names_the_data(self):
        seeds, orders = set(), []
        for _ in range(2):
            run = self.one_run("--engine psync --file data --rw randwrite --size 256k --bs 4k --seed 9")
            stamps = [pattern.stamp_at(self.contents(), at) for at in range(0, 256 * KIB, 4 * KIB)]
            self.assertEqual({stamp.data_seed for stamp in stamps}, {run["data_seed"]})
            seeds.add(run["data_seed"])
            orders.append([stamp.serial for stamp in stamps])
        self.assertEqual(len(seeds), 2)
        self.assertEqual(orders[0], orders[1])
        self.assertIsNone(self.one_run("--engine psync --file data")["data_seed"])

    def test_fill_once_repeats_for_those_who_ask(self):
        self.one_run("--engine psync --file data --rw write --size 40m --fill once")
        samples = bodies(self.contents())
        self.assertLess(len(set(samples)), len(samples))
        self.refused("run --file data --verify", says="--fill once")


class Ranks(RanksCase, DataCase):
    ranks = 2

    def test_ranks_write_different_data_under_one_seed(self):
        run = self.one_run("--engine psync --dir . --rw write --size 256k --bs 4k")
        files = [path.read_bytes() for path in self.dir.glob("gpuio.*")]
        self.assert_all_differ(*files)
        self.assertEqual([pattern.stamp_at(contents, 0).data_seed for contents in files],
                         [run["data_seed"]] * 2)


class VerifiesLater(DataCase):
    def test_any_series_of_writes_verifies_with_any_read(self):
        self.use_gpu()
        draws = random.Random(5)
        self.one_run("--engine psync --file data --size 300007")
        for _ in range(12):
            words = " ".join(map(draws.choice, [
                ["--engine psync", "--engine io_uring --depth 8", "--engine bounce --depth 4"],
                ["--bs 4k", "--bs 512", "--bs 5003", "--bs 3001 --align 7", "--bs 1k --zipf 1.1",
                 "--bs-mix 700:1+4k:1+20k:1 --align 1"],
                ["--rw randwrite", "--rw randrw"], ["--ops 40", "--ops 400", "--loops 2"],
                ["--threads 1", "--threads 3", "--threads 2 --split off"], ["", "--verify"]]))
            check = draws.choice(["--engine psync --bs 64k", "--engine psync --bs 333",
                                  "--engine bounce --bs 40001", "--engine gds --bs 8k"])
            with self.subTest(words, check=check):
                self.one_run("--file data", words)
                self.assertEqual(self.one_run("--file data --verify", check)["verified_bytes"], 300007)

    def test_reads_of_a_few_bytes_are_checked_too(self):
        self.one_run("--engine psync --file data --rw write --size 8k --bs 1k")
        self.assertEqual(self.one_run("--engine psync --file data --bs 7 --verify")["verified_bytes"], 8 * KIB)
        damaged = bytearray(self.contents())
        damaged[5000] ^= 1
        (self.dir / "data").write_bytes(damaged)
        self.assertIn("corrupt", self.gpuio("run --engine psync --file data --bs 7 --verify", code=3).stderr)

    def test_a_block_left_from_before_a_whole_write_is_stale(self):
        first = self.one_run("--engine psync --file data --rw write --size 1m --bs 64k")
        old = self.contents()
        self.one_run("--engine psync --file data --rw write --bs 64k")
        with open(self.dir / "data", "r+b") as file:
            file.seek(200 * KIB)
            file.write(old[200 * KIB:204 * KIB])
        self.assertRegex(self.gpuio("run --engine psync --file data --verify", code=3).stderr,
                         rf"offset {200 * KIB}: stale: .*write 3 of worker 0 .*data seed {first['data_seed']}")

    def test_a_job_reads_and_verifies_what_another_rewrites(self):
        (self.dir / "both.ini").write_text(
            "[global]\nengine=psync\nfile=data\nsize=1m\nbs=16k\nloops=20\nverify\n"
            "[reader]\nrw=randread\n[writer]\nrw=write\n")
        self.assertEqual(self.one_run("both.ini")["verified_bytes"], 40 * MIB)


class ReleasedData(DataCase):
    def test_format_1_verifies_whole_and_after_a_write_into_it(self):
        self.use_gpu()
        shutil.copy(RELEASED / "verifiable", self.dir / "data")
        self.assertEqual(self.contents(), pattern.data(20011, seed=7))
        for step in "--bs 3k", "--rw randwrite --bs 512 --ops 9", "--bs 5003 --engine psync":
            self.assertGreater(self.one_run("--file data --verify", step)["verified_bytes"], 0)
        self.assertEqual(self.one_run("--file data --verify")["verified_bytes"], 20011)

    def test_both_kinds_are_gpuios_own(self):
        shutil.copytree(RELEASED, self.dir, dirs_exist_ok=True)
        self.assertEqual(self.one_run("--engine psync --file filler")["read"]["bytes"], 8 * KIB)
        self.gpuio("clean .")
        self.assertEqual(self.snapshot(), {})
