"""The figures, phases and findings of `gpuio analyze`."""

import errno
import math
import random
import sys

from harness import KIB, MIB, Case
from made_up_trace import MS, US, Call, stream, write_trace
from tracefile import UNTIMED


def healthy(**rest):
    """Four threads that each read a file in large aligned blocks."""
    return [call for tid in range(1, 5)
            for call in stream(200, MIB, tid=tid, file=f"/data/{tid}", **rest)]


class TraceCase(Case):
    def analyze(self, calls, **header):
        write_trace(self.dir / "t", calls, **header)
        return self.result("analyze t")

    def codes(self, calls, **header):
        return [finding["code"] for finding in self.analyze(calls, **header)["findings"]]


class Profiles(TraceCase):
    def check_tally(self, tally, calls):
        good = [call for call in calls if call.result is None]
        self.assertEqual((tally["ops"], tally["bytes"], tally["failed"]),
                         (len(good), sum(call.size for call in good), len(calls) - len(good)))
        sizes, latencies = [call.size for call in good], sorted(call.duration for call in good)
        self.assertEqual((tally["size_bytes"]["min"], tally["size_bytes"]["max"]),
                         (min(sizes), max(sizes)))
        octaves = [1 << size.bit_length() - 1 for size in sizes]
        self.assertEqual(tally["size_bytes"]["histogram"],
                         [[edge, octaves.count(edge)] for edge in sorted(set(octaves))])
        self.assertAlmostEqual(tally["unaligned_share"], sum(
            bool(call.size % 4096 or call.offset % 4096 or call.unaligned) for call in good) / len(good))
        self.assertEqual(tally["latency_ns"]["max"], latencies[-1])
        for key, share in ("p50", 0.5), ("p99", 0.99):
            exact = latencies[math.ceil(share * len(good) - 1e-6) - 1]
            self.assertAlmostEqual(tally["latency_ns"][key], exact, delta=exact / 100)
        span = max(call.start + call.duration for call in good) - min(call.start for call in good)
        self.assertAlmostEqual(tally["iops"] * span / 1e9, len(good), places=3)

    def check_profile(self, profile, calls):
        for op in "read", "write":
            self.check_tally(profile[op], [call for call in calls if call.op == op])
        good = [call for call in calls if call.result is None]
        depth = peak = busy = last = 0
        for time, change in sorted([(call.start, 1) for call in good] +
                                   [(call.start + call.duration, -1) for call in good]):
            busy += time - last if depth else 0
            depth, last = depth + change, time
            peak = max(peak, depth)
        self.assertEqual(profile["concurrency"]["max"], peak)
        self.assertAlmostEqual(profile["concurrency"]["mean"],
                               sum(call.duration for call in good) / busy)
        self.assertEqual([request["latency_ns"] for request in profile["slowest"]],
                         sorted((call.duration for call in good), reverse=True)[:5])

    def test_every_profile_equals_a_plain_count(self):
        draw = random.Random(1)
        calls = [Call(draw.randrange(1000 * MS), draw.randrange(US, 2 * MS),
                      draw.randrange(1000) * 2048, draw.choice([1000, 4096, 12288, MIB]),
                      op=draw.choice(["read", "read", "write"]), file=f"/f{draw.randrange(3)}",
                      tid=draw.randint(1, 5), api="batch", gpu=draw.choice([0, 3]),
                      result=draw.choice([None] * 50 + [-5]), unaligned=draw.random() < 0.1)
                 for _ in range(9000)]
        document = self.analyze(calls)
        self.check_profile(document, calls)
        self.assertEqual([len(document[group]) for group in ("files", "threads", "gpus")], [3, 5, 2])
        for group, key, field in ("files", "name", "file"), ("threads", "tid", "tid"), ("gpus", "gpu", "gpu"):
            for profile in document[group]:
                self.check_profile(profile, [c for c in calls if getattr(c, field) == profile[key]])
        self.assertEqual([phase["kind"] for phase in document["phases"]], ["mixed"])

    def test_sequential_share(self):
        shuffled = stream(100, MIB, file="/random")
        shuffled = [call._replace(offset=i * 37 % 100 * MIB + MIB) for i, call in enumerate(shuffled)]
        pool = [call._replace(tid=10 + i % 4) for i, call in enumerate(stream(100, MIB, file="/pool"))]
        halves = stream(50, MIB, file="/halves", tid=2) + stream(
            50, MIB, start=US, first_offset=500 * MIB, file="/halves", tid=3)
        batches = [call._replace(start=i // 8 * MS) for i, call in reversed(list(enumerate(
            stream(96, MIB, file="/batches", tid=4, api="batch"))))]
        shares = {file["name"]: file["read"]["sequential_share"]
                  for file in self.analyze(shuffled + pool + halves + batches)["files"]}
        self.assertEqual(shares, {"/random": 0, "/pool": 1, "/halves": 0.99, "/batches": 1})

    def test_bytes_are_those_moved_and_calls_are_counted_by_api(self):
        document = self.analyze([
            Call(0, US, 0, 0, op="open"), Call(MS, US, 0, MIB, result=100),
            Call(2 * MS, US, 100, MIB, result=0), Call(3 * MS, US, 0, MIB, op="write", api="cufile")])
        self.assertEqual([document["read"][key] for key in ("ops", "bytes")], [2, 100])
        self.assertEqual(document["read"]["size_bytes"]["mean"], 100)
        self.assertEqual({api: {op: cost["ops"] for op, cost in calls.items()}
                          for api, calls in document["apis"].items()},
                         {"posix": {"open": 1, "read": 2}, "cufile": {"write": 1}})

    def test_reads_at_the_end_of_a_file_are_not_the_median_latency(self):
        ends = stream(6, MIB, start=10 * MS, duration=US, result=0)
        latency = self.analyze(stream(5, MIB) + ends)["read"]["latency_ns"]
        self.assertEqual([latency["min"], latency["mean"]], [MS, MS])

    def test_a_file_that_is_cut_off_or_damaged_has_no_rates(self):
        write_trace(self.dir / "t", healthy())
        whole = (self.dir / "t").read_bytes()
        for data, word in (whole[:-5000], "cut off"), (whole.replace(b"CHNK", b"JUNK", 1), "damaged"):
            (self.dir / "t").write_bytes(data)
            document = self.result("analyze t")
            self.assertEqual([document["complete"], document["read"]["iops"]], [False, None])
            self.assertIn(word, document["notes"][0])

    def test_a_large_file_with_hardly_any_requests_is_noted(self):
        def notes(size, file="/model"):
            return self.analyze([Call(0, US, 0, size, op="open", file=file, result=0),
                                 Call(US, US, 0, 8 * KIB, file=file), *healthy(start=MS)])["notes"]

        self.assertIn("/model (900 MiB)", notes(900 * MIB)[0])
        self.assertEqual(notes(9 * MIB) + notes(900 * MIB, "/dev/shm/segment"), [])

    def test_a_trace_with_no_requests(self):
        document = self.analyze([Call(0, US, 0, 0, op="open")])
        self.assertEqual([document["read"][key] for key in ("ops", "bytes", "iops")], [0, 0, None])
        self.assertIn("no reads or writes", self.gpuio("analyze t --perfetto p.json").stdout)
        self.refused("analyze t --job-file j.ini", says="no read or write")

    def test_impossible_times_are_refused(self):
        write_trace(self.dir / "t", stream(3, MIB) + [Call(2**63, 2**63, 0, MIB)])
        self.refused("analyze t --perfetto p.json", says="t is damaged")

    def test_missing_calls_withhold_what_they_would_bend(self):
        for header, word in ({"dropped": 50}, "dropped"), ({"filtered": 1}, "left out"):
            document = self.analyze(stream(500, 4 * KIB), **header)
            self.assertFalse(document["complete"])
            self.assertEqual([document["read"]["iops"], document["read"]["sequential_share"],
                              document["concurrency"], document["phases"]], [None] * 4)
            self.assertEqual(document["findings"], [])
            self.assertIn(word, self.gpuio("analyze t").stdout)
        self.assertEqual([document["read"]["latency_ns"][key] for key in ("p50", "max")], [None, MS])
        self.refused("analyze t --job-file j.ini", says="only slow and failed")
        few = self.analyze(stream(500, 4 * KIB), dropped=5)
        self.assertEqual([few["complete"], few["read"]["iops"]], [False, 1000])

    def test_requests_without_an_end_have_no_latency_or_concurrency(self):
        document = self.analyze(stream(200, MIB, duration=UNTIMED, step=US, api="stream"))
        self.assertEqual([document["read"]["latency_ns"], document["concurrency"],
                          document["read"]["bytes_per_second"], document["findings"]],
                         [None, None, None, []])

    def test_text_stays_short_and_plain(self):
        calls = [Call(i * US, US, 0, KIB + i, file=f"/d/{'é' * 90}\x1b[31m\n{i}", tid=1 + i)
                 for i in range(1000)]
        document = self.analyze(calls, command="run \x1b[2J")
        self.assertEqual((len(document["files"]), len(document["threads"])), (1000, 1000))
        text = self.gpuio("analyze t").stdout
        self.assertLess(len(text.splitlines()), 50)
        self.assertNotIn("\x1b", text)
        self.assertIn("and 992 more", text)
        self.assertRegex(text, r"\.\.\.é+\?\[31m\?999 ")
        self.assertIn("and 998 more", self.gpuio("analyze t --top 2").stdout)
        self.assertEqual(self.analyze(stream(1, KIB, file="/a\udcff"))["files"][0]["name"], "/a?")

    def test_a_traced_program(self):
        program = ("import os\nfd = os.open('data', os.O_RDWR | os.O_CREAT)\n"
                   "for i in range(30): os.write(fd, bytes(8192))\n"
                   "for i in range(20): os.pread(fd, 1000, 5000 * i)\n"
                   "try: os.write(os.open('data', os.O_RDONLY), b'x')\nexcept OSError: pass")
        self.gpuio("trace -o t --", [sys.executable, "-S", "-c", program])
        document = self.result("analyze t")
        (data,) = [file for file in document["files"] if file["name"].endswith("/data")]
        self.assertEqual([[data[op][key] for key in ("ops", "bytes", "failed", "sequential_share")]
                          for op in ("read", "write")], [[20, 20000, 0, 0.05], [30, 245760, 1, 1]])
        self.assertIn("Bad file descriptor", document["findings"][0]["message"])


class Phases(TraceCase):
    def outline(self, calls):
        return [(phase["kind"], sum((phase[op] or {"ops": 0})["ops"] for op in ("read", "write")))
                for phase in self.analyze(calls)["phases"]]

    def test_cuts_at_pauses_and_where_direction_or_size_changes(self):
        calls = (stream(333, MIB) + stream(777, 4 * KIB, start=333 * MS) +
                 stream(205, 4 * KIB, start=1110 * MS, op="write") + stream(9, MIB, start=2000 * MS))
        self.assertEqual(self.outline(calls),
                         [("read", 333), ("read", 777), ("write", 205), ("idle", 0), ("read", 9)])
        idle = self.result("analyze t")["phases"][3]
        self.assertEqual((idle["start_seconds"], idle["seconds"]), (1.315, 0.685))
        self.assertRegex(self.gpuio("analyze t").stdout, r"at 1.3\d s for 685 ms +idle")

    def test_a_steady_load_is_one_phase(self):
        for seed, count in enumerate([30, 100, 300, 1000, 5000] * 2):
            draw = random.Random(seed)
            calls = [call._replace(op=draw.choice(["read", "write"]), size=draw.choice([4096, MIB]))
                     for call in stream(count, MIB, step=50 * MS)]
            self.assertEqual(self.outline(calls), [("mixed", count)])


class Findings(TraceCase):
    def test_a_healthy_program_has_none(self):
        start_up = [call for i in range(2000) for call in (
            Call(i * 20 * US, US, 0, 0, op="open", file=f"/lib/{i}", result=-errno.ENOENT),
            Call(i * 20 * US + US, 10 * US, 0, 777, file=f"/lib/{i}.py", unaligned=True))]
        pool = [Call(50 * MS + i * US, US, 0, MIB, op=op, file=None, api="cufile", tid=1 + i % 4)
                for op, first in (("register", 0), ("deregister", 900_000))
                for i in range(first, first + 512)]
        self.assertEqual(self.codes(start_up + pool + healthy(start=60 * MS, api="cufile", gpu=0)), [])

    def test_small(self):
        self.assertEqual(self.codes(stream(100, 60 * KIB, step=US)), ["small-io"])
        self.assertEqual(self.codes(stream(99, 60 * KIB, step=US)), [])
        self.assertEqual(self.codes(stream(100, 64 * KIB, step=US)), [])
        (finding,) = self.analyze(healthy() + stream(900, 4 * KIB, file="/index", tid=9))["findings"][:1]
        self.assertRegex(finding["message"], "900 requests .* 53% .* /index")
        self.assertTrue(finding["remedy"] and finding["threshold"])

    def test_unaligned(self):
        self.assertEqual(self.codes(healthy(first_offset=512)), ["unaligned-io"])
        self.assertEqual(self.codes(healthy(unaligned=True, api="cufile")), ["unaligned-io"])
        self.assertEqual(self.codes(healthy(unaligned=True)), [])

    def test_one_at_a_time(self):
        self.assertEqual(self.codes(stream(200, MIB)), ["one-at-a-time"])
        self.assertEqual(self.codes(stream(200, MIB, step=MS // 2)), [])
        self.assertEqual(self.codes(stream(200, MIB, step=5 * MS)), [])

    def test_registration_in_a_loop(self):
        reads = healthy(api="cufile", step=3 * MS, start=MS)
        around = [call._replace(op=op, start=call.start + shift, file=None)
                  for call in reads for op, shift in (("register", -MS), ("deregister", MS))]
        (finding,) = self.analyze(reads + around)["findings"]
        self.assertEqual(finding["code"], "registration-loop")
        self.assertRegex(finding["message"], "800 times for 800 .* 1.60 s")

    def test_failures_are_counted_apart_and_explained(self):
        failed = stream(3, MIB, op="write", result=-errno.ENOSPC, tid=8) + stream(
            2, MIB, api="cufile", result=-5030, tid=9)
        document = self.analyze(healthy() + failed)
        self.assertEqual([[document[op][key] for key in ("ops", "bytes", "failed")]
                          for op in ("read", "write")], [[800, 800 * MIB, 2], [0, 0, 3]])
        self.assertEqual([(failure["code"], failure["count"]) for failure in document["failures"]],
                         [(errno.ENOSPC, 3), (5030, 2)])
        space, cufile = document["findings"]
        self.assertIn("No space left on device", space["message"])
        self.assertIn("cuFile error 5030", cufile["message"])
