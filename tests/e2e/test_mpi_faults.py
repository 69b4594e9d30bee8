"""gpuio-mpi when a rank fails, hangs, is killed or is told to stop."""

import os
import pathlib
import signal

from machine import processes_in
from ranks import RanksCase

# The second point would outlast the test's patience.
SWEEP = "run --engine null --rate-iops 400 --runtime 20ms,10m,30ms --json result.json"


class Faults(RanksCase):
    def statuses(self):
        return [point["status"] for point in self.saved()["points"]]

    def error(self):
        return self.saved()["points"][1]["runs"][0]["error"]

    def one_rank_meets(self, fault, *words):
        self.use_gpu(only_bytes=8192, transfer_us=1000)
        self.before_each_rank(f"[ $RANK != 2 ] || export STANDIN_{fault}")
        (self.dir / "job.ini").write_text("[global]\nengine=gds\ndir=d\nsize=64k\n"
                                          "[a]\nphase=1\nbs=4k\n[b]\nphase=2\nbs=8k\nruntime=10m\n"
                                          "[c]\nphase=3\nbs=16k\n")
        done = self.gpuio("run job.ini --json result.json", *words, code=3)
        self.assertEqual(self.statuses(), ["ok", "failed", "ok"])
        self.assertEqual([rank["status"] for rank in self.saved()["points"][1]["runs"][0]["ranks"]],
                         ["interrupted", "interrupted", "failed", "interrupted"])
        self.assertEqual(done.stderr.count("failed: rank 2 on"), 1)

    def test_an_io_error_ends_one_point(self):
        self.one_rank_meets("FAIL_AT=20")
        self.assertRegex(self.error(), r"^rank 2 on \S+: .*Input/output error")

    def test_a_hung_runner_ends_one_point(self):
        self.one_rank_meets("HANG_AT=20", "--timeout 2s")
        self.assertRegex(self.error(), r"^rank 2 on \S+: hung")

    def test_a_runner_that_cannot_start_holds_up_nobody(self):
        self.use_gpu(route="compat")
        self.before_each_rank("[ $RANK != 3 ] || export STANDIN_NO_UDEV=1")
        run = self.one_run("--engine gds --dir d --size 64k --runtime 10m", code=3)
        self.assertRegex(run["error"], r"^rank 3 on \S+: ")

    def in_the_second_point(self, *words):
        self.note_pids()
        process = self.start(SWEEP, *words)
        self.wait_until(lambda: (self.dir / "result.json").exists() and self.statuses()[0] == "ok"
                        and all(map(self.runner_of, range(self.ranks))), "the second point runs")
        return process

    def finish(self, process, code):
        done = super().finish(process, code)
        self.wait_until(lambda: not processes_in(self.dir), "every process has ended")
        return done

    def test_a_stopped_rank_is_named(self):
        process = self.in_the_second_point("--timeout 3s")
        os.kill(self.pid_of(1), signal.SIGSTOP)
        self.assertRegex(self.finish(process, 3).stderr, "no later point can run: rank 1 on")
        self.assertEqual(self.statuses(), ["ok", "failed", "planned"])
        self.assertRegex(self.error(), r"^rank 1 on \S+: no sign of life")

    def test_a_stopped_rank_0_is_named(self):
        process = self.in_the_second_point("--timeout 3s")
        os.kill(self.pid_of(0), signal.SIGSTOP)
        self.assertRegex(self.finish(process, 3).stderr, "rank 0: no sign of life")
        self.assertEqual(self.statuses()[0], "ok")

    def test_a_killed_rank_is_named(self):
        # Otherwise it is a race with mpirun, which kills the others; srun leaves them.
        self.launch += ["--mca", "orte_enable_recovery", "1"]
        process = self.in_the_second_point("--timeout 3s")
        os.kill(self.pid_of(3), signal.SIGKILL)
        self.finish(process, None)
        self.assertEqual(self.statuses(), ["ok", "failed", "planned"])
        self.assertRegex(self.error(), r"^rank 3 on \S+: no sign of life")

    def test_a_signal_to_one_rank_stops_all_and_the_runner_is_no_rank(self):
        process = self.in_the_second_point()
        runner = pathlib.Path(f"/proc/{self.runner_of(2)}")
        self.assertNotRegex((runner / "environ").read_bytes(), rb"(^|\0)(OMPI|PMIX?)_")
        targets = [os.readlink(fd) for fd in (runner / "fd").iterdir()]
        self.assertEqual(sum(target.startswith("socket:") for target in targets), 1, targets)
        os.kill(self.pid_of(2), signal.SIGTERM)
        self.assertEqual(self.finish(process, 143).stderr.count("stopped by signal 15"), 1)
        self.assertEqual(self.statuses(), ["ok", "interrupted", "planned"])
