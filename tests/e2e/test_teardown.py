"""What a worker frees as it ends."""

from harness import Case


class Teardown(Case):
    def test_a_timed_write_frees_no_memory_under_a_kernel_that_fills_it(self):
        self.use_gpu(delay_us=100000, transfer_us=5000)
        (point,) = self.result("run --engine gds --rw write --dir d --size 4m --bs 1m --threads 16",
                               "--runtime 100ms --repeat 3 --end-fsync off --memory vmm")["points"]
        self.assertEqual([run["status"] for run in point["runs"]], ["ok"] * 3)
