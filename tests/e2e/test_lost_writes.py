"""--verify finds a write that the storage dropped, in any pass and over any old data."""

from harness import KIB, MIB, Case, in_memory
from ranks import RanksCase

# The stand-in counts reads too: each pass is 8 writes, and then 8 reads.
WRITE = "run --engine gds --file data --size 64k --bs 8k --rw write --verify"
PASS_TRANSFERS = 16


class LostWrites(Case):
    def lost(self, transfer, *words):
        self.use_gpu(drop_at=transfer)
        return self.gpuio(WRITE, *words, code=3).stderr

    def test_the_same_command_finds_it_each_time(self):
        for _ in range(3):
            self.assertRegex(self.lost(6), rf"offset {40 * KIB}: stale")

    def test_it_is_found_after_a_run_that_was_cut_short(self):
        self.use_gpu()
        before = self.one_run(WRITE.removeprefix("run"))
        self.use_gpu(fail_at=4)
        self.gpuio(WRITE, code=3)
        self.assertRegex(self.lost(6), f"stale: it is from write 5 of worker 0 .*data seed {before['data_seed']}")

    def test_it_is_found_over_a_layout_filler_and_a_users_data(self):
        self.gpuio("run --engine psync --file data --size 64k")
        self.assertIn("stale: it is from a layout", self.lost(2, "--ops 4"))
        self.gpuio("run --engine psync --file data --rw write --fill once")
        self.assertIn("stale: it is from a write with --fill once", self.lost(2))
        (self.dir / "data").write_bytes(b"u" * 64 * KIB)
        self.assertIn("stale: it is from no write", self.lost(2, "--overwrite"))

    def test_it_is_found_in_every_pass_of_a_looped_run(self):
        for number in range(1, 4):
            with self.subTest(number):
                self.assertIn(f"stale: it is from write {8 * number - 6} of worker 0 in this run",
                              self.lost(number * PASS_TRANSFERS + 3, "--loops 4"))

    def test_it_is_found_in_a_timed_run_and_in_its_warm_up(self):
        for words in "--runtime 60s", "--warmup 60s", "--runtime 60s --rate-iops 5k --rw randwrite":
            with self.subTest(words):
                self.assertRegex(self.lost(2 * PASS_TRANSFERS + 3, words), "stale: .* in this run;")

    def test_it_is_found_in_sectors_and_in_unaligned_writes(self):
        for size in 512, 5003:
            with self.subTest(size):
                transfer = 2 * -(-64 * KIB // size) + 2
                self.use_gpu(drop_at=transfer - (2 if size == 5003 else 0), only_bytes=size)
                self.assertRegex(self.gpuio(WRITE, f"--bs {size} --loops 3", code=3).stderr,
                                 "stale: .* in this run;")

    def test_no_dropped_transfer_passes_with_several_workers_and_requests(self):
        for engine in "gds-batch --depth 3", "bounce --depth 2":
            for transfer in range(5, 48, 7):
                with self.subTest(engine, transfer=transfer):
                    self.lost(transfer, "--loops 4 --threads 2 --rw randwrite --engine", engine)


class Figures(Case):
    def test_every_write_is_read_back_outside_the_measured_time(self):
        self.use_gpu(transfer_us=2000)
        run = self.one_run(WRITE.removeprefix("run"), "--loops 5")
        self.assertEqual((run["write"]["ops"], run["read"]["ops"]), (40, 40))
        self.assertEqual(run["verified_bytes"], 320 * KIB)
        # One request is in flight at a time, so each direction's time is little more than theirs.
        for figures in run["write"], run["read"]:
            self.assertGreaterEqual(figures["seconds"], 40 * figures["latency_ns"]["mean"] / 1e9 * 0.99)
        self.assertEqual(sum(entry["write"]["ops"] for entry in run["series"]), 40)

    @in_memory
    def test_a_timed_run_ends_on_time_and_measures_only_its_writes(self):
        run = self.one_run("--engine psync --file data --size 256k --bs 4k --rw write --verify",
                           "--threads 2 --runtime 1s")
        self.assertGreaterEqual(run["verified_bytes"], run["write"]["bytes"])
        self.assertLess(run["seconds"], 1)

    def test_a_signal_stops_a_run_of_many_short_passes(self):
        process = self.start("run --engine psync --file data --size 4k --rw write --verify --runtime 1000s")
        self.wait_until(lambda: (self.dir / "data").exists() and (self.dir / "data").read_bytes()[6:7] == b"\2",
                        "it has written")
        process.terminate()
        self.finish(process, 143)


class Ranks(RanksCase):
    ranks = 3

    @in_memory
    def test_ranks_that_overlap_check_each_pass_together(self):
        self.before_each_rank("export STANDIN_TRANSFER_US=$((RANK * 300))")
        self.use_gpu()
        for words in "--loops 4", "--loops 3 --zipf 1.1 --warmup 50ms", "--runtime 300ms --split off":
            with self.subTest(words):
                run = self.one_run("--engine gds --file data --size 1m --bs 16k --rw randwrite --verify", words)
                self.assertGreaterEqual(run["verified_bytes"], run["write"]["bytes"])
                self.assertGreater(run["write"]["bytes"], 0 if "runtime" in words else 2 * MIB)

    def test_one_ranks_lost_write_ends_the_run_for_all(self):
        self.before_each_rank(f"[ $RANK != 1 ] || export STANDIN_DROP_AT={2 * PASS_TRANSFERS + 3}")
        self.use_gpu()
        done = self.gpuio(WRITE.replace("--file data", "--dir ."), "--runtime 60s", code=3)
        self.assertRegex(done.stderr, "rank 1.*stale")
