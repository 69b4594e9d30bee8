"""Load at an offered rate: what the result says of it. tests/unit/loop_test.c has the schedule."""

from harness import GPU_ENGINES, HOST_ENGINES, Case, in_memory, warning_codes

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

    def test_a_rate_in_bytes_is_offered_as_the_requests_that_it_came_to(self):
        run = self.one_run("--engine null --size 1m --bs-mix 4k:1+60k:1 --rate-bytes 16m")
        self.assertAlmostEqual(run["rate"]["offered_iops"] * run["read"]["bytes"] / run["read"]["ops"],
                               16 << 20, delta=1)

    @in_memory
    def test_more_than_can_be_done_is_flagged(self):
        self.use_gpu(transfer_us=10000)
        run = self.one_run(SLOW_GDS, "--rate-iops 1000 --runtime 300ms")
        self.assertIn("saturated", warning_codes(run))
        self.assertLessEqual(run["rate"]["achieved_iops"], 100)
        self.assertGreater(run["read"]["latency_ns"]["max"], 2 * run["read"]["service_ns"]["p50"])

    @in_memory
    def test_a_saturated_point_is_not_the_best(self):
        self.use_gpu(transfer_us=10000)
        done = self.gpuio("run", SLOW_GDS, "--rate-iops 5,1000 --runtime 400ms")
        self.assertRegex(done.stdout, r"(?m)^best .*rate_iops=5:")
