"""Each fault ends promptly, with the right code, the figures saved and marked, and nothing left."""

import contextlib
import errno
import os
import pty
import re
import resource
import signal
import subprocess
import time
import unittest

import machine
import pattern
from harness import CUFILE_ENGINES, GPU_ENGINES, HOST_ENGINES, KIB, MIB, Case, warning_text

SAVE = "--json result.json"
# Slow enough to leave the CPU alone, and longer than any test's patience.
ENDLESS = "--engine psync --bs 256k --direct off --rate-iops 400 --runtime 1000s"


class FaultCase(Case):
    def setUp(self):
        super().setUp()
        self.file = self.dir / "data"
        self.file.write_bytes(pattern.data(MIB))
        self.temporary = self.scratch(None)
        self.env["TMPDIR"] = str(self.temporary)

    def tearDown(self):
        try:
            self.wait_until(lambda: not machine.processes_in(self.dir), "no process is left")
        finally:
            for pid in machine.processes_in(self.dir):
                os.kill(pid, signal.SIGKILL)
        self.assertEqual(list(self.temporary.iterdir()), [])

    def runner_at_work(self, supervisor, counter="rchar", least_bytes=8 * MIB):
        """Waits until a runner has moved some data by read or write calls, and gives its pid."""
        busy = []

        def look():
            self.assertIsNone(supervisor.poll(), "gpuio ended too soon")
            busy[:] = [pid for pid in machine.processes_in(self.dir) if pid != supervisor.pid
                       and machine.process_figure(pid, "io", counter) > least_bytes]
            return busy

        self.wait_until(look, "a runner is at work")
        return busy[0]

    def assert_intact(self, path):
        data = path.read_bytes()
        self.assertEqual((len(data), pattern.first_wrong(data)), (MIB, None))

    def ended_run(self, status):
        (point,) = self.saved()["points"]
        (run,) = point["runs"]
        self.assertEqual((point["status"], run["status"]), (status, status))
        return run


class Storage(FaultCase):
    def harmed_run(self, words, harm):
        """Calls `harm` with the runner's pid once the progress line shows that data moves."""
        self.env["TERM"] = "xterm"
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        process = self.start("run --file data", ENDLESS, SAVE, words, stderr=theirs)
        os.close(theirs)
        shown = b""
        while not re.search(rb"left +[1-9]", shown):
            shown += os.read(ours, MIB)
        (runner,) = set(machine.processes_in(self.dir)) - {process.pid}
        harm(runner)
        done = self.finish(process, None)
        with contextlib.suppress(OSError):  # how a terminal ends
            while more := os.read(ours, MIB):
                shown += more
        done.stderr = shown.decode(errors="replace")
        self.checked(done, 3)
        return self.ended_run("failed")

    def test_a_disk_that_fills_during_the_run(self):
        """The file loses the room that was set aside, as on a file system that copies on write."""
        folder = machine.small_tmpfs(self, 64 * MIB)
        process = self.start("run --rw write --size 60m --file", folder / "data", ENDLESS, SAVE)
        runner = self.runner_at_work(process, "wchar", MIB)
        os.kill(runner, signal.SIGSTOP)
        machine.tool(self, "fallocate", "--punch-hole", "--length", 60 * MIB, folder / "data")
        machine.tool(self, "mount", "-o", "remount,size=1m", folder)
        os.kill(runner, signal.SIGCONT)
        self.assertIn("No space left", self.finish(process, 3).stderr)
        self.assertGreater(self.ended_run("failed")["write"]["bytes"], 0)

    def test_a_device_that_fails(self):
        """The file behind the device has room for a quarter of it."""
        self.use_gpu()
        device, _ = machine.loop_device(self, 8 * MIB, machine.small_tmpfs(self, 2 * MIB))
        for engine in HOST_ENGINES + GPU_ENGINES:
            with self.subTest(engine):
                done = self.gpuio("run --rw write --bs 64k --overwrite --direct on --file", device,
                                  "--engine", engine, SAVE, code=3)
                self.assertRegex(done.stderr, rf"{device}.*\d+.*(Input/output error|No space left)")
                self.assertLessEqual((self.ended_run("failed")["write"] or {"bytes": 0})["bytes"],
                                     2 * MIB)

    def test_an_error_that_only_fsync_reports(self):
        device, _ = machine.loop_device(self, 8 * MIB, machine.small_tmpfs(self, 2 * MIB))
        done = self.gpuio("run --rw write --overwrite --direct off --file", device, SAVE, code=3)
        self.assertIn("sync", done.stderr)
        self.assertIsNone(self.ended_run("failed")["write"].get("durable_bytes_per_second"))

    def test_a_failed_fsync_blames_cufile_only_for_batches_of_large_blocks(self):
        """The error in cufile.log has nothing to do with it."""
        self.use_gpu(no_data_mode=1)
        fsync = {"x86_64": 74, "aarch64": 82}[os.uname().machine]
        self.file.write_bytes(pattern.data(8 * MIB))
        for words, blamed in (("gds-batch --bs-mix 4k:1+2m:1", True), ("gds-batch --bs 512k", False),
                              ("gds-stream --bs 2m", False)):
            with self.subTest(words):
                done = self.gpuio("run --file data --rw write --overwrite --direct on --depth 4 --engine", words,
                                  code=3, preexec_fn=machine.deny_system_call(fsync, errno.EIO))
                self.assertIn("fsync data: Input/output error", done.stderr)
                self.assertEqual("Page cache invalidation" in done.stderr, blamed, done.stderr)
                self.assertNotIn("cufile.log:", done.stderr.partition("fsync data")[2])

    def test_a_file_size_limit(self):
        for words in ("--rw write --engine psync", "--rw write --engine io_uring", "--rw read"):
            with self.subTest(words):
                done = self.gpuio("run --file new --size 32m --cleanup", words, code=None,
                                  preexec_fn=machine.limit(resource.RLIMIT_FSIZE, 16 * MIB))
                self.assertIn(done.returncode, (2, 3), done.stderr)
                self.assertRegex(done.stderr, "File too large|size limit")
                self.assertEqual(list(self.snapshot()), ["data"])

    def test_a_short_write_is_carried_on_until_the_real_error(self):
        """The limit falls inside a block, so the kernel takes a part of it and refuses the rest."""
        self.use_gpu()
        for engine in HOST_ENGINES + GPU_ENGINES:
            with self.subTest(engine):
                run = self.harmed_run(
                    f"--rw write --depth 1 --engine {engine}",
                    lambda pid: resource.prlimit(pid, resource.RLIMIT_FSIZE, (900 * KIB,) * 2))
                self.assertRegex(run["error"], r"data.*\d+.*File too large")
                self.assertEqual(run["write"]["bytes"], run["write"]["ops"] * 256 * KIB)

    def test_a_file_truncated_during_the_run(self):
        self.use_gpu()
        for engine in HOST_ENGINES + GPU_ENGINES:
            with self.subTest(engine):
                self.file.write_bytes(pattern.data(MIB))
                run = self.harmed_run(f"--engine {engine}",
                                      lambda _: os.truncate(self.file, 300 * KIB))
                self.assertRegex(run["error"], "data.*(truncated|end of|ends)")
                self.assertGreater(run["read"]["bytes"], 0)

    def test_a_result_that_does_not_fit_keeps_the_old_one(self):
        folder = machine.small_tmpfs(self, 4 * KIB)
        (folder / "result.json").write_text("an earlier result")
        done = self.gpuio("run --file data --json", folder / "result.json", code=None)
        self.assertIn(done.returncode, (2, 3))
        self.assertIn("No space left", done.stderr)
        self.assertEqual({path.name: path.read_text() for path in folder.iterdir()},
                         {"result.json": "an earlier result"})


class Signals(FaultCase):
    def start_endless(self, on_hangup):
        """The suite itself may have inherited an ignored SIGHUP."""
        return self.start("run --file data --repeat 2", ENDLESS, SAVE,
                          preexec_fn=lambda: signal.signal(signal.SIGHUP, on_hangup))

    def test_each_signal_saves_and_marks_what_was_measured(self):
        for number, send in ((signal.SIGINT, os.killpg), (signal.SIGTERM, os.kill),
                             (signal.SIGTERM, os.killpg), (signal.SIGHUP, os.kill)):
            with self.subTest(signal=number.name, send=send.__name__):
                process = self.start_endless(signal.SIG_DFL)
                self.runner_at_work(process)
                send(process.pid, number)
                self.assertIn("interrupted", self.finish(process, 128 + number).stdout)
                run = self.ended_run("interrupted")
                self.assertGreater(run["read"]["bytes"], 0)
                self.assertLess(run["seconds"], 100)

    def test_a_run_under_nohup_goes_on_after_a_hangup(self):
        process = self.start_endless(signal.SIG_IGN)
        runner = self.runner_at_work(process)
        os.killpg(process.pid, signal.SIGHUP)
        self.runner_at_work(process, least_bytes=machine.process_figure(runner, "io", "rchar") + 8 * MIB)
        process.terminate()
        self.finish(process, 128 + signal.SIGTERM)

    def test_a_signal_ends_a_hung_run(self):
        self.use_gpu(hang_at=3)
        process = self.start("run --engine gds --file data --bs 4k --timeout 1000s", SAVE)
        next(line for line in process.stderr if "hanging" in line)
        process.send_signal(signal.SIGINT)
        self.finish(process, 130)
        self.ended_run("interrupted")

    def test_a_signal_ends_a_driver_that_hangs_as_it_starts(self):
        self.use_gpu(hang_at_init=1)
        process = self.start("run --engine bounce --file data --timeout 1000s")
        next(line for line in process.stderr if "hanging" in line)
        process.send_signal(signal.SIGTERM)
        self.finish(process, 143)

    def test_a_signal_during_the_layout_with_cleanup_leaves_nothing(self):
        process = self.start("run --engine psync --file new --size 2g --cleanup")
        self.wait_until(self.layout_has_begun, "the layout has begun")
        os.killpg(process.pid, signal.SIGINT)
        self.finish(process, 130)
        self.assertEqual(os.listdir(self.dir), ["data"])

    def layout_has_begun(self):
        for path in self.dir.glob("*new*"):
            with open(path, "rb") as file:
                return file.read(6) == pattern.MAGIC[:6]
        return False

    def test_a_killed_layout_never_looks_complete_and_clean_finds_it(self):
        process = self.start("run --engine psync --file new --size 2g")
        self.wait_until(self.layout_has_begun, "the layout has begun")
        os.killpg(process.pid, signal.SIGKILL)
        self.finish(process, -signal.SIGKILL)
        self.assertFalse((self.dir / "new").exists())
        self.file.unlink()
        self.gpuio("clean .")
        self.assertEqual(os.listdir(self.dir), [])

    def test_a_killed_supervisor_takes_its_runner_along_and_loses_no_finished_run(self):
        process = self.start("run --file data", ENDLESS, "--runtime 10ms,1000s", SAVE)
        self.runner_at_work(process)
        process.kill()
        self.finish(process, -signal.SIGKILL)
        first, second = self.saved()["points"]
        self.assertEqual((first["status"], first["runs"][0]["status"]), ("ok", "ok"))
        self.assertIn(second["status"], ("planned", "interrupted"))

    def test_a_kill_during_a_long_sweep_loses_no_run_that_was_shown(self):
        """The result is by then too large to be rewritten after each run."""
        sweep = "run --engine null --size 4k --bs 4k --seed " + ",".join(map(str, range(600)))
        process = self.start(sweep, SAVE, stderr=subprocess.DEVNULL)
        for _ in range(25):
            process.stdout.readline()
        process.kill()
        shown = 25 + self.finish(process, -signal.SIGKILL).stdout.count("\n")
        self.assertEqual(len(self.saved()["points"]), 600)
        points = self.result("import result.json")["points"]
        self.assertGreaterEqual(sum(point["status"] == "ok" for point in points), shown)

    def test_a_killed_supervisor_takes_a_hung_runner_along(self):
        self.use_gpu(hang_at=1)
        shared_before = set(os.listdir("/dev/shm"))
        process = self.start("run --engine gds --file data")
        next(line for line in process.stderr if "hanging" in line)
        process.kill()
        self.finish(process, -signal.SIGKILL)
        self.assertEqual([name for name in set(os.listdir("/dev/shm")) - shared_before
                          if "gpuio" in name and "test" not in name], [])

    def test_a_frozen_runner_is_ended_and_the_sweep_goes_on(self):
        process = self.start("run --file data", ENDLESS, "--runtime 1000s,10ms --timeout 2s", SAVE)
        os.kill(self.runner_at_work(process), signal.SIGSTOP)
        self.assertRegex(self.finish(process, 3).stderr, "hung.*--timeout")
        first, second = self.saved()["points"]
        self.assertEqual((first["status"], second["status"]), ("failed", "ok"))
        self.assertGreater(first["runs"][0]["read"]["bytes"], 0)

    def test_a_run_that_was_suspended_is_unsteady(self):
        process = self.start("run --file data --engine psync --direct off --runtime 2s --threads 4", SAVE)
        self.runner_at_work(process)
        pids = machine.processes_in(self.dir)
        for number, seconds in (signal.SIGSTOP, 2), (signal.SIGCONT, 0):
            for pid in pids:
                os.kill(pid, number)
            time.sleep(seconds)
        self.finish(process, 0)
        self.assertIn("suspended", warning_text(self.ended_run("ok"), "unsteady"))

    def test_a_signal_leaves_the_rest_of_a_sweep_planned(self):
        process = self.start("run --file data", ENDLESS, "--runtime 10ms,1000s,20ms", SAVE)
        self.runner_at_work(process)
        process.terminate()
        self.finish(process, 143)
        self.assertEqual([point["status"] for point in self.saved()["points"]],
                         ["ok", "interrupted", "planned"])

    def test_a_killed_runner_fails_its_run(self):
        process = self.start("run --file data", ENDLESS, SAVE)
        os.kill(self.runner_at_work(process), signal.SIGKILL)
        self.assertRegex(self.finish(process, 3).stderr, "killed in the .*, and not by gpuio")
        self.assertGreater(self.ended_run("failed")["read"]["bytes"], 0)


class Streams(FaultCase):
    def test_a_reader_that_goes_away_ends_the_sweep(self):
        reader, writer = os.pipe()
        os.close(reader)
        process = self.start("run --file data", ENDLESS, "--runtime 10ms,1000s", SAVE, stdout=writer)
        os.close(writer)
        self.finish(process, 128 + signal.SIGPIPE)
        self.assertEqual(self.saved()["points"][0]["status"], "ok")

    def test_a_full_stdout_is_not_success(self):
        with open("/dev/full", "w") as full:
            process = self.start("run --file data --json -", stdout=full)
        done = self.finish(process, 3)
        self.assertIn("No space left", done.stderr)

    def test_closed_descriptors_do_not_send_text_into_the_data(self):
        process = self.start("run --engine psync --file new --size 1m --rw write --verify --repeat 2",
                             SAVE, stdin=subprocess.DEVNULL, preexec_fn=lambda: os.closerange(0, 3))
        self.assertIn(self.finish(process, None).returncode, (0, 3, 128 + signal.SIGPIPE))
        self.assert_intact(self.dir / "new")
        self.assertEqual(self.saved()["points"][0]["runs"][0]["status"], "ok")


class Limits(FaultCase):
    def test_io_uring_under_a_small_memlock_says_what_it_gave_up(self):
        done = self.gpuio("run --engine io_uring --file data --bs 512k --depth 64 --loops 64 --verify",
                          SAVE, preexec_fn=machine.limit(resource.RLIMIT_MEMLOCK, 8 * MIB))
        self.assertRegex(done.stderr, "(?i)memlock|ulimit -l")
        self.assertEqual(self.ended_run("ok")["verified_bytes"], 64 * MIB)

    def test_io_uring_that_cannot_register_says_so(self):
        done = self.gpuio("run --engine io_uring --file data --verify",
                          preexec_fn=machine.deny_system_call(machine.IO_URING_REGISTER, errno.EINVAL))
        self.assertRegex(done.stderr, "regist")

    def test_io_uring_refused(self):
        deny = machine.deny_system_call(machine.IO_URING_SETUP, errno.EPERM)
        self.refused("run --engine io_uring --file new --size 1m", code=4, preexec_fn=deny,
                     says=["seccomp|io_uring_disabled", "psync"])

    def test_too_few_descriptors(self):
        done = self.gpuio("run --engine psync --dir . --files 100 --size 4k --rw write --cleanup",
                          code=None, preexec_fn=machine.limit(resource.RLIMIT_NOFILE, 64))
        self.assertIn(done.returncode, (2, 3, 4))
        self.assertRegex(done.stderr, "ulimit -H?n")
        self.assertEqual(list(self.snapshot()), ["data"])


class Libraries(FaultCase):
    JOB = "run --file data --bs 16k --threads 2"

    def each_engine(self, engines, words, code, **standin):
        """The run of each engine, from one sweep, and what the sweep printed on stderr."""
        self.use_gpu(**standin)
        done = self.gpuio(self.JOB, "--engine", ",".join(engines), words, SAVE, code=code)
        points = self.saved()["points"]
        self.assertEqual([point["status"] for point in points],
                         ["failed" if code else "ok"] * len(engines), done.stderr)
        return [point["runs"][0] for point in points], done.stderr

    def test_short_transfers_are_finished_and_count_once(self):
        for words, direction in (("--rw write --verify", "write"), ("--verify", "read")):
            runs, _ = self.each_engine(CUFILE_ENGINES, words, 0, short=1)
            for run in runs:
                self.assertEqual((run[direction]["ops"], run["verified_bytes"]), (64, MIB))
        self.assert_intact(self.file)

    def test_a_failed_request_names_the_file_the_offset_and_the_cause(self):
        for code, text in ((errno.EIO, "Input/output error"), (5030, "internal error"),
                           (0, "truncated|end of|ends")):
            runs, stderr = self.each_engine(CUFILE_ENGINES, "", 3, fail_at=20, fail_code=code)
            for run in runs:
                self.assertRegex(run["error"], rf"data.*\d+.*({text})|({text}).*\d+")
                self.assertLess((run["read"] or {"bytes": 0})["bytes"], MIB)
            if code:
                self.assertIn("IO failed at offset", stderr)

    def test_a_write_that_moves_nothing_is_not_tried_for_ever(self):
        self.each_engine(CUFILE_ENGINES, "--rw write", 3, fail_at=5, fail_code=0)

    def test_a_failed_copy_ends_the_run_with_the_drivers_words(self):
        for rw in ("read", "write"):
            (run,), _ = self.each_engine(["bounce"], f"--rw {rw} --depth 4", 3, fail_at=3)
            self.assertIn("ECC", run["error"])

    def test_verify_sees_a_transfer_that_never_arrived_on_a_later_pass(self):
        """The buffer then holds the right bytes from the pass before, unless it was poisoned."""
        self.each_engine(GPU_ENGINES, "--threads 1 --size 16k --depth 1 --loops 8 --verify", 3,
                         drop_at=5, only_bytes=16 * KIB)

    def test_verify_looks_at_what_reached_the_gpu(self):
        runs, _ = self.each_engine(GPU_ENGINES, "--threads 1 --depth 1 --verify", 3, corrupt_at=3,
                                   only_bytes=16 * KIB)
        for run in runs:
            self.assertRegex(run["error"], rf"\b{40 * KIB}\b")

    def test_the_read_back_sees_a_write_that_went_wrong(self):
        self.each_engine(GPU_ENGINES, "--rw write --depth 1 --verify", 3, corrupt_at=3,
                         only_bytes=16 * KIB)

    def test_the_watchdog_ends_a_hang_and_keeps_the_figures(self):
        runs, _ = self.each_engine(GPU_ENGINES, "--threads 1 --depth 1 --timeout 2s", 3, hang_at=9)
        for run in runs:
            self.assertRegex(run["error"], "--timeout")
            self.assertEqual(run["read"]["ops"], 8)

    def test_one_hung_worker_is_noticed_while_the_other_goes_on(self):
        self.each_engine(["gds"], "--runtime 1000s --timeout 500ms", 3, hang_at=9, transfer_us=1000)

    @unittest.skipUnless(os.environ.get("CI"), "only in CI: CUDA is always given 20 s to start")
    def test_a_hang_as_the_driver_starts(self):
        self.use_gpu(hang_at_init=1)
        done = self.gpuio(self.JOB, "--engine gds --timeout 500ms", code=None)
        self.assertIn(done.returncode, (3, 4))

    def test_a_hang_at_exit_harms_nothing(self):
        (run,), _ = self.each_engine(["gds"], "--timeout 2s", 0, hang_at_exit=1)
        self.assertEqual(run["read"]["bytes"], MIB)

    def test_a_crash_fails_one_point_of_a_sweep(self):
        self.use_gpu(crash_at=5, only_bytes=16 * KIB)
        points = self.result("run --engine gds --file data --bs 4k,16k,64k", code=3)["points"]
        self.assertEqual([point["status"] for point in points], ["ok", "failed", "ok"])
        self.assertRegex(points[1]["reason"], "SIGSEGV|Segmentation")
        self.assertEqual(points[1]["runs"][0]["read"]["ops"], 4)

    def test_a_worker_that_fails_during_set_up_releases_the_others(self):
        self.use_gpu(no_udev_at=3)
        done = self.gpuio("run --engine gds --dir . --size 64k --threads 4 --runtime 1000s", code=None)
        self.assertIn(done.returncode, (3, 4))
        self.assertIn("udev", done.stderr)

    def test_the_file_that_cufile_refuses_is_named(self):
        self.use_gpu(no_udev_at=2)
        done = self.gpuio("run --engine gds --dir d --files 2 --size 2m", code=None)
        self.assertRegex(done.stderr, r"failed: d/gpuio\.0\.1: ")

    def test_memory_that_cannot_be_pinned(self):
        self.use_gpu(pin_fails=1)
        done = self.gpuio(self.JOB, "--engine bounce", code=None)
        self.assertIn(done.returncode, (3, 4))
        self.assertIn("out of memory", done.stderr)

    def test_no_jit_compiler_stops_only_what_needs_a_kernel(self):
        self.use_gpu(jit_error=221)
        self.gpuio(self.JOB, "--engine bounce")
        done = self.gpuio(self.JOB, "--engine bounce --verify", code=None)
        self.assertIn(done.returncode, (3, 4))
        self.assertIn("JIT", done.stderr)

    def test_cuda_serves_when_nvml_does_not(self):
        for standin in ({"nvml_error": 9}, {"nvml_unsupported": 1}, {"mig": 1},
                        {"gpus": 2, "nvml_denied_gpu": 0}):
            with self.subTest(standin):
                (run,), _ = self.each_engine(["gds"], "--verify", 0, **standin)
                self.assertEqual(run["path"]["route"], "compat")
