"""gpuio replay, and gpuio run --trace."""

import collections

from harness import GPU_ENGINES, HOST_ENGINES, KIB, MIB, SAMPLES, Case, needs_samples, warning_codes
from made_up_trace import MS, Call, stream, write_trace
from tracefile import Trace


def by_thread(events):
    threads = collections.defaultdict(list)
    for event in events:
        threads[event.tid].append((event.op, event.offset, event.size))
    return list(threads.values())


class Replay(Case):
    def replay(self, calls, *words):
        """The run, and what it did."""
        write_trace(self.dir / "app", calls)
        (point,) = self.result("replay app --dir d --trace t", *words)["points"]
        return point["runs"][0], Trace(self.dir / "t").events

    def test_every_engine_makes_the_same_requests_in_each_threads_order(self):
        self.use_gpu()
        precious = self.dir / "precious"
        precious.write_text("mine")
        calls = [*stream(5, 64 * KIB, op="write", file=str(precious)),
                 Call(5 * MS, MS, 0, 0, "sync", str(precious)),
                 Call(6 * MS, MS, 777, 1001, "read", str(precious)),
                 *reversed(stream(9, 12 * KIB, tid=2, first_offset=MIB, file="../elsewhere"))]
        for engine in [*GPU_ENGINES, *HOST_ENGINES]:
            with self.subTest(engine):
                run, events = self.replay(calls, "--flat-out --engine", engine)
                self.assertCountEqual(by_thread(events), by_thread(sorted(calls)))
                self.assertEqual((run["read"]["ops"], run["write"]["ops"], run["fsync"]["ops"]), (10, 5, 1))
                checked = self.result("replay app --dir checked --flat-out --verify --engine", engine)
                self.assertGreater(checked["points"][0]["runs"][0]["verified_bytes"], 0)
        self.assertEqual(precious.read_text(), "mine")
        self.assertEqual(sorted(path.name for path in (self.dir / "d").iterdir()),
                         ["gpuio.replay.0", "gpuio.replay.1"])

    def test_its_pace_is_kept_scaled_or_dropped(self):
        calls = stream(3, 4 * KIB, start=3600_000 * MS, step=150 * MS)
        run, events = self.replay(calls)
        self.assertGreaterEqual(run["seconds"], 0.3)
        self.assertAlmostEqual(run["rate"]["offered_iops"], 3 / 0.301)
        self.assertIn("service_ns", run["read"])
        self.assertGreaterEqual(self.replay(calls, "--speed 0.5")[0]["seconds"], 0.6)
        days = stream(3, 4 * KIB, step=10**14)
        self.assertGreaterEqual(self.replay(days, "--speed 1000000")[0]["seconds"], 0.2)
        self.assertIsNone(self.replay(days, "--flat-out")[0]["rate"])

    def test_storage_that_falls_behind_the_trace_is_flagged(self):
        self.use_gpu(transfer_us=5000)
        for words in "", "--runtime 200ms":
            run, _ = self.replay(stream(40, 4 * KIB), "--engine gds", words)
            self.assertIn("saturated", warning_codes(run))

    def test_part_of_a_trace_offers_what_that_part_has(self):
        calls = [*stream(4, 4 * KIB, step=10 * MS), *stream(500, 4 * KIB, start=1000 * MS)]
        run, _ = self.replay(calls, "--runtime 500ms")
        self.assertAlmostEqual(run["rate"]["offered_iops"], 8)

    def test_the_files_of_another_trace_are_explained(self):
        self.replay([*stream(1, 4 * KIB), *stream(1, 4 * KIB, op="write", start=MS)], "--fill once")
        self.refused("replay app --dir d --verify", says="gpuio clean")
        write_trace(self.dir / "app", stream(9, 4 * KIB))
        self.refused("replay app --dir d", says="this trace needs 36864.*gpuio clean")

    def test_no_more_is_in_flight_than_the_thread_had(self):
        def most_in_flight(events):
            return max(sum(e.start <= one.start < e.start + e.duration for e in events) for one in events)

        calls = [*stream(6, 4 * KIB), *stream(4, 4 * KIB, start=10 * MS, step=0)]
        _, events = self.replay(calls, "--engine io_uring --flat-out")
        self.assertEqual((most_in_flight(events[:6]), most_in_flight(events)), (1, 4))
        self.assertEqual(most_in_flight(self.replay(calls, "--engine io_uring --flat-out --depth 8")[1]), 8)

    def test_threads_can_share_a_worker_and_offsets_a_smaller_file(self):
        calls = [Call(i * MS, 10, (i << 40) + i, 100, tid=1 + i % 3) for i in range(9)]
        _, events = self.replay(calls, "--threads 1 --size 1m")
        self.assertEqual([event.offset % (4 * KIB) for event in events], list(range(9)))
        self.assertLessEqual((self.dir / "d" / "gpuio.replay.0").stat().st_size, MIB)

    def test_it_moves_what_the_program_moved(self):
        calls = [Call(0, 10, 0, MIB, result=5000), Call(20, 10, 5000, MIB, result=0),
                 Call(40, 10, 0, MIB, result=-5)]
        write_trace(self.dir / "app", calls, dropped=7)
        done = self.gpuio("replay app --dir d --json result.json")
        self.assertEqual(self.saved()["points"][0]["runs"][0]["read"]["bytes"], 5000)
        self.assertRegex(done.stderr, "lacks 7 dropped(.|\n)*2 requests that failed or moved nothing")

    def test_tiny_writes_leave_the_files_gpuios_own(self):
        write_trace(self.dir / "app", [*stream(2, 2, op="write"), Call(5 * MS, MS, 0, 4)])
        self.gpuio("replay app --dir d --flat-out --repeat 3")
        self.gpuio("clean d")
        self.assertEqual(list((self.dir / "d").iterdir()), [])

    def test_compare_matches_a_trace_wherever_it_lies_and_no_other(self):
        (self.dir / "copy").mkdir()
        for name in "app", "copy/app", "other":
            write_trace(self.dir / name, stream(8, 4 * KIB))
            self.gpuio("replay", name, "--dir d --flat-out --json", f"{name}.json")
        (point,) = self.result("compare app.json copy/app.json", code=None)["points"]
        self.assertEqual([metric["name"] for metric in point["metrics"]], ["read.bw", "read.p99", "elapsed"])
        self.refused("compare app.json other.json", says="replay")

    def test_refusals(self):
        write_trace(self.dir / "app", stream(2, 4 * KIB))
        write_trace(self.dir / "idle", [Call(0, 1, 0, 0, "open")])
        for words, says in {
            "--dir d": "missing argument",
            "app": "needs --dir",
            "app --file f": "use --dir",
            "lost --dir d": "lost: No such file",
            "idle --dir d": "no read or write",
            "app --dir d --rate-iops 5": "--speed",
            "app --dir d --speed 0": "too small",
            "app --dir d --json app": "app",
            "app --dir d --trace app": "app",
        }.items():
            with self.subTest(words):
                self.refused("replay", words, says=says)

    @needs_samples
    def test_a_real_darshan_trace(self):
        sample = SAMPLES / "traces" / "darshan-dxt-3.6.txt"
        profile = self.result("analyze", sample)
        (point,) = self.result("replay", sample, "--dir d --flat-out --size 16m")["points"]
        for direction in "read", "write":
            self.assertEqual((point["runs"][0][direction] or {"bytes": 0})["bytes"], profile[direction]["bytes"])


class OwnTrace(Case):
    def test_it_has_every_run_of_a_sweep_and_its_counts_equal_the_results(self):
        self.use_gpu(short=1)
        points = self.result("run --file f --size 1m --bs 64k --rw rw --threads 2 --engine gds-batch,psync",
                             "--trace t")["points"]
        profile = self.result("analyze t")
        for direction in "read", "write":
            for key in "ops", "bytes":
                self.assertEqual(profile[direction][key], sum(p["runs"][0][direction][key] for p in points))
        self.assertEqual({(e.api, e.gpu) for e in Trace(self.dir / "t").events}, {("batch", 0), ("engine", -1)})

    def test_a_failed_request_is_in_it(self):
        self.use_gpu(fail_at=3)
        self.gpuio("run --file f --size 1m --bs 64k --engine gds --trace t", code=3)
        self.assertEqual([e.result for e in Trace(self.dir / "t").events], [64 * KIB, 64 * KIB, -5])

    def test_it_replaces_nothing_of_the_users(self):
        (self.dir / "notes").write_text("mine")
        self.refused("run --file f --size 1m --trace notes", says="notes")
        self.refused("run --file f --size 1m --trace f", says="both a target and")
        self.refused("run --file f --size 1m --trace r --json r", says="--trace")
        self.refused("run --file f --size 1m --trace t --depth 2 --engine psync", says="synchronous")
        self.gpuio("run --file f --size 1m --trace t --dry-run")
        self.assertFalse((self.dir / "t").exists())
