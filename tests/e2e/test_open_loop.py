"""Load at an offered rate: its schedule, latency from the due time, and the search for a rate."""

import os
import signal
import statistics
import time

from harness import GPU_ENGINES, HOST_ENGINES, Case, warning_codes
from tracefile import Trace

SLOW_GDS = "--engine gds --file data --size 1m --bs 64k"


class Rate(Case):
    def test_every_engine_makes_each_request_no_sooner_than_it_is_due(self):
        self.use_gpu()
        points = self.result("run --file data --size 1m --bs 4k --threads 2 --ops 50 --rate-iops 500",
                             "--engine", ",".join([*GPU_ENGINES, *HOST_ENGINES]))["points"]
        self.assertEqual(len(points), 7)
        for point in points:
            (run,) = point["runs"]
            self.assertEqual((run["read"]["ops"], run["rate"]["offered_iops"]), (100, 500))
            self.assertGreaterEqual(run["seconds"], 99 / 500)
            self.assertGreaterEqual(run["read"]["latency_ns"]["mean"], run["read"]["service_ns"]["mean"])

    def test_a_rate_in_bytes_follows_the_sizes(self):
        run = self.one_run("--engine null --size 4m --bs-mix 4k:1+60k:1 --rate-bytes 16m")
        self.assertGreaterEqual(run["seconds"], 0.24)
        self.assertAlmostEqual(run["rate"]["offered_iops"] * run["read"]["bytes"] / run["read"]["ops"],
                               16 << 20, delta=1)

    def test_poisson_gaps_vary_as_much_as_they_are_long(self):
        self.gpuio("run --engine null --ops 150 --rate-iops 200 --arrival poisson --trace t")
        starts = [event.start for event in Trace(self.dir / "t").events]
        gaps = [b - a for a, b in zip(starts, starts[1:])]
        self.assertGreater(statistics.stdev(gaps) / statistics.mean(gaps), 0.7)

    def test_a_timed_run_gets_as_many_poisson_arrivals_as_fixed_ones(self):
        for seed in 1, 2, 3:
            run = self.one_run("--engine null --threads 3 --rate-iops 200 --arrival poisson --runtime 1s",
                               f"--seed {seed} --trace t")
            self.assertEqual(run["read"]["latency_ns"]["samples"], 200)
            starts = sorted(event.start for event in Trace(self.dir / "t").events)
            gaps = [b - a for a, b in zip(starts, starts[1:])]
            self.assertGreater(statistics.stdev(gaps) / statistics.mean(gaps), 0.7)

    def stalled(self, seconds, runtime):
        process = self.start("run --engine psync --file data --size 1m --bs 4k --direct off --rate-iops 1000",
                             "--runtime", runtime, "--prometheus live.prom --json result.json")
        live = self.dir / "live.prom"
        self.wait_until(lambda: live.exists() and 'direction="read"' in live.read_text(), "it reads")
        os.killpg(process.pid, signal.SIGSTOP)
        time.sleep(seconds)
        os.killpg(process.pid, signal.SIGCONT)
        self.finish(process, 0)
        return self.saved()["points"][0]["runs"][0]

    def test_a_stall_that_outlasts_the_window_shows_in_the_latency(self):
        run = self.stalled(3, "3s")
        self.assertGreater(run["read"]["latency_ns"]["p90"], 0.5e9)
        self.assertLessEqual(run["read"]["latency_ns"]["samples"], 3000)
        self.assertIn("saturated", warning_codes(run))

    def test_a_stall_of_a_quarter_of_the_run_shows_at_p90_and_not_in_the_service_time(self):
        read = self.stalled(1, "4s")["read"]
        self.assertGreater(read["latency_ns"]["p90"], 0.5e9)
        self.assertLess(read["service_ns"]["p90"], 0.1e9)

    def test_more_than_can_be_done_is_flagged(self):
        self.use_gpu(transfer_us=10000)
        run = self.one_run(SLOW_GDS, "--rate-iops 1000 --runtime 300ms")
        self.assertIn("saturated", warning_codes(run))
        self.assertLessEqual(run["rate"]["achieved_iops"], 100)
        self.assertGreater(run["read"]["latency_ns"]["max"], 2 * run["read"]["service_ns"]["p50"])

    def test_a_saturated_point_is_not_the_best(self):
        self.use_gpu(transfer_us=10000)
        done = self.gpuio("run", SLOW_GDS, "--rate-iops 5,1000 --runtime 400ms")
        self.assertRegex(done.stdout, r"(?m)^best .*rate_iops=5:")
