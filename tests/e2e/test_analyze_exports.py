"""The timeline and the job file that `gpuio analyze` writes."""

import collections
import json
import random

from harness import KIB, MIB, Case
from made_up_trace import MS, US, Call, stream, write_trace
from tracefile import UNTIMED


class Timeline(Case):
    def draw(self, calls, *flags):
        write_trace(self.dir / "t", calls)
        self.done = self.gpuio("analyze t --perfetto p.json", *flags)
        self.events = self.saved("p.json")["traceEvents"]
        return [event for event in self.events if event.get("cat") in ("posix", "cufile-stream")]

    def test_overlapping_requests_get_lanes_of_their_own(self):
        name = '/a "b"\\\n'
        slices = self.draw(stream(400, MIB, duration=4 * 1237, step=1237, file=name))
        self.assertEqual(sorted(piece["args"]["offset"] for piece in slices),
                         [i * MIB for i in range(400)])
        self.assertEqual(slices[1]["args"]["file"], name)
        self.assertEqual((slices[1]["ts"], slices[1]["dur"]), (1.237, 4.947))
        lanes = collections.defaultdict(list)
        for piece in slices:
            lanes[piece["pid"], piece["tid"]].append(piece)
        self.assertEqual(len(lanes), 4)
        for lane in lanes.values():
            for first, second in zip(lane, lane[1:]):
                self.assertLess(first["ts"] + first["dur"], second["ts"])
        named = {(event["pid"], event["tid"]) for event in self.events if event["name"] == "thread_name"}
        self.assertLessEqual(set(lanes), named)
        self.assertEqual(self.done.stderr, "")

    def test_requests_without_an_end_are_instants(self):
        slices = self.draw(stream(3, MIB, duration=UNTIMED, step=MS, api="stream"))
        self.assertEqual([(piece["ph"], piece["ts"]) for piece in slices],
                         [("i", 0), ("i", 1000), ("i", 2000)])

    def test_a_long_trace_keeps_what_matters_and_says_what_it_left_out(self):
        calls = stream(3000, MIB) + stream(3000, MIB, start=4000 * MS, op="write")
        calls[2000] = calls[2000]._replace(duration=9 * MS)
        calls[5000] = calls[5000]._replace(result=-5)
        slices = self.draw(calls, "--perfetto-limit 100")
        self.assertEqual(collections.Counter(piece["name"] for piece in slices),
                         {"read": 41, "write": 40, "write failed": 1})
        self.assertGreater(max(piece["dur"] for piece in slices), 8999)
        self.assertIn("82 of 6000 calls", self.done.stderr)
        self.assertIn("82 of 6000 calls", json.dumps(self.events))
        rates = [event for event in self.events if event["ph"] == "C"]
        step_seconds = (rates[1]["ts"] - rates[0]["ts"]) / 1e6
        for op, mib in ("read", 3000), ("write", 2999):
            self.assertAlmostEqual(sum(rate["args"][op] for rate in rates) * step_seconds, mib, places=2)


class JobFile(Case):
    def export(self, calls):
        write_trace(self.dir / "t", calls)
        self.gpuio("analyze t --job-file j.ini")

    def test_the_job_runs_with_the_traces_load_on_files_of_its_own(self):
        victim = self.dir / "victim\n[x]\nfile = victim"
        victim.write_text("mine")
        draw = random.Random(1)
        writes = [call for tid in (1, 2) for call in stream(
            32, 256 * KIB, first_offset=tid * 8 * MIB, op="write", tid=tid, file=str(victim))]
        reads = [Call(100 * MS + i * 50 * US, 400 * US, draw.randrange(1024) * 4096, 4096, file=str(victim))
                 for i in range(2000)]
        self.export(writes + reads)
        self.assertNotIn("victim", (self.dir / "j.ini").read_text())
        planned = self.result("run j.ini --dir d --dry-run")["points"]
        self.assertEqual([[job["options"][key] for key in ("rw", "bs", "threads", "depth", "size")]
                          for point in planned for job in point["jobs"]],
                         [["write", 256 * KIB, 2, 1, 8 * MIB], ["randread", 4 * KIB, 1, 8, 4 * MIB]])
        written, read = (point["runs"][0] for point in self.result("run j.ini --dir d")["points"])
        self.assertEqual((written["write"]["bytes"], read["read"]["ops"]), (16 * MIB, 2000))
        self.assertEqual(victim.read_text(), "mine")

    def test_a_mix_of_directions_and_sizes(self):
        for sizes in [4 * KIB] * 3 + [32 * KIB], range(1, 20000):
            draw = random.Random(2)
            calls = [Call(i * MS, MS, draw.randrange(500) * 4096, draw.choice(sizes),
                          op="read" if i % 10 < 7 else "write") for i in range(1500)]
            self.export(calls)
            self.assertRegex((self.dir / "j.ini").read_text(), r"randrw\nread-percent = 70\nbs-mix = ")
            run = self.one_run("j.ini --dir d --direct off --cleanup")
            self.assertEqual(run["read"]["ops"] + run["write"]["ops"], 1500)
            self.assertAlmostEqual((run["read"]["bytes"] + run["write"]["bytes"]) /
                                   sum(call.size for call in calls), 1, delta=0.15)

    def test_unlike_readers_and_writers_are_jobs_that_run_together(self):
        self.export(stream(400, 8 * KIB) + stream(400, 128 * KIB, op="write", tid=2, file="/out"))
        (point,) = self.result("run j.ini --dir d --dry-run")["points"]
        self.assertEqual([(job["options"]["rw"], job["options"]["bs"]) for job in point["jobs"]],
                         [("read", 8 * KIB), ("write", 128 * KIB)])

    def test_many_phases_and_short_lived_threads_are_folded(self):
        self.export([Call(i // 20 * 100 * MS + i % 20 * MS, MS, 0, MIB, file=f"/{i}", tid=1 + i)
                     for i in range(400)])
        (point,) = self.result("run j.ini --dir d --dry-run")["points"]
        self.assertEqual([(job["options"]["threads"], job["options"]["ops"]) for job in point["jobs"]],
                         [(1, 400)])
