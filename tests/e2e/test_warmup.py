"""After a warm-up, the window opens on the requests that are in flight."""

from harness import Case, in_memory
from tracefile import Trace


class Warmup(Case):
    @in_memory
    def test_the_queue_is_not_drained_between_the_two(self):
        self.use_gpu(transfer_us=3_000_000)
        run = self.one_run("--engine gds --file data --size 1m --bs 4k --threads 2",
                           "--warmup 100ms --runtime 100ms --trace t")
        self.assertEqual(run["read"]["latency_ns"]["samples"], 2)
        self.assertEqual([event.op for event in Trace(self.dir / "t").events], ["read"] * 2)

    @in_memory
    def test_a_window_shorter_than_the_latency_sees_arrivals_from_before_it(self):
        self.use_gpu(transfer_us=1_500_000)
        run = self.one_run("--engine gds --file data --size 1m --bs 4k --threads 20 --rate-iops 10",
                           "--warmup 1600ms --runtime 1400ms")
        self.assertGreater(run["read"]["ops"], 0)

    def test_a_counted_job_beside_it_still_makes_exactly_its_pass(self):
        (self.dir / "two.ini").write_text(
            "[global]\nengine=io_uring\nsize=1m\nbs=4k\nthreads=2\nwarmup=50ms\n"
            "[timed]\nfile=a\nruntime=100ms\n[counted]\nfile=b\n")
        timed, counted = self.one_run("two.ini")["jobs"]
        self.assertEqual(counted["read"]["ops"], 256)
        self.assertAlmostEqual(timed["read"]["seconds"], 0.1)
