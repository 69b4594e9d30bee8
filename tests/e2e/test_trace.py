"""`gpuio trace`, on the programs of tests/traced. test_trace_real.py has real ones."""

import collections
import errno
import os
import shutil
import signal
import subprocess
import sys

import machine
from harness import BUILD, CUFILE_ENGINES, GPUIO, KIB, MIB, PATIENCE_SECONDS, Case
from tracefile import UNTIMED, Trace

POSIX = BUILD / "traced" / "posix"


class TraceCase(Case):
    def setUp(self):
        super().setUp()
        (self.dir / "data").write_bytes(bytes(MIB))
        self.env.update(TMPDIR=str(self.scratch(None)))

    def trace(self, *command, options="", to="t", code=0, **popen):
        self.done = self.gpuio("trace -o", [to], options, "--", list(command), code=code, **popen)
        return Trace(self.dir / to)

    def reads(self, trace, by):
        return collections.Counter(getattr(event, by) for event in trace.of("data", "read"))

    def names(self):
        return sorted(path.name for path in self.dir.glob("t*"))


class Posix(TraceCase):
    def test_each_of_libcs_variants(self):
        trace = self.trace(POSIX, "variants", umask=0)
        opened, closed, synced = (("open", 0, 407, 0), ("close", 0, 407, 0), ("sync", 0, 0, 0))
        self.assertEqual([(e.op, e.offset, e.size, e.result) for e in trace.of("new")], [
            ("open", 0, 0, 0), ("write", 0, 100, 100), ("write", 200, 5, 5), ("write", 300, 6, 6),
            ("write", 100, 7, 7), ("write", 400, 7, 7), ("write", 107, 7, 7), synced, synced,
            closed, opened, closed, opened, closed, opened, ("read", 0, 10, 10),
            ("read", 10, 11, 11), ("read", 21, 7, 7), ("read", 50, 7, 7), ("read", 60, 12, 12),
            ("read", 400, 100, 7), ("read", 28, 1, 1), ("write", 29, 2, -errno.EBADF)])
        self.assertEqual([e.size for e in trace.events if e.unaligned], [5])
        self.assertEqual([(e.file, e.result) for e in trace.of("absent")],
                         [(str(self.dir.resolve() / "absent"), -errno.ENOENT)])
        self.assertEqual((self.dir / "new").stat().st_mode & 0o777, 0o640)

    def test_offsets_follow_whatever_moves_the_position(self):
        self.assertEqual(
            {e.size: e.offset for e in self.trace(POSIX, "positions").of("data", "read", "write")},
            {1: 0, 2: 100, 3: 102, 4: 105, 5: 0, 6: 5, 7: 11, 8: 0, 9: 8, 10: 17, 11: 0, 12: 500,
             13: MIB, 14: MIB + 13})

    def test_a_shared_position_stays_exact_after_long_runs(self):
        trace = self.trace(POSIX, "takes_turns")
        self.assertEqual([e.offset for e in trace.of("data", "read")], [*range(2001), *range(2008, 5213)])
        self.assertEqual(trace.doubted, 0)

    def test_appends_stay_exact_after_long_runs(self):
        trace = self.trace(POSIX, "appends")
        self.assertEqual(([e.offset for e in trace.of("new", "write")], trace.doubted), (list(range(4000)), 0))

    def test_offsets_that_may_be_wrong_are_counted_and_noted(self):
        trace = self.trace(POSIX, "moved_unseen")
        offsets = [e.offset for e in trace.of("data", "read")]
        wrong = sum(a != b for a, b in zip(offsets, [*range(1000), *range(5000, 6000), 0, 9000], strict=True))
        self.assertLessEqual(wrong, trace.doubted)
        self.assertLessEqual(trace.doubted, 64)
        noted = f"{trace.doubted} reads and writes" in " ".join(self.result("analyze t")["notes"])
        self.assertEqual(noted, trace.doubted > 0)

    def test_a_move_by_stdio_is_exact_after_a_pause_and_else_counted(self):
        program = ("import ctypes, os, sys, time\n"
                   "libc = ctypes.CDLL(None)\n"
                   "for i in range(3010):\n"
                   "    if i == 3000: libc.puts(b'-'); libc.fflush(None)\n"
                   "    if sys.argv[1] == 'pause': time.sleep(0.0002)\n"
                   "    os.write(1, b'x')\n"
                   "if sys.argv[1] == 'fork' and not os.fork(): os._exit(0)\n"
                   "if sys.argv[1] == 'tell': os.lseek(1, 0, os.SEEK_CUR)\n"
                   "if sys.argv[1] == 'dup2': os.dup2(2, 1)\n"
                   "if sys.argv[1] != 'exit': os._exit(0)")
        for end in "pause", "exit", "fork", "tell", "dup2":
            with self.subTest(end):
                trace = self.trace("sh", "-c", 'exec "$@" >log', "sh", sys.executable, "-S", "-c", program, end)
                wrong = sum(event.offset != offset for event, offset in
                            zip(trace.of("log", "write"), [*range(3000), *range(3002, 3012)], strict=True))
                self.assertLessEqual(wrong, 0 if end == "pause" else trace.doubted)

    def test_the_kernel_is_seldom_asked_for_an_inherited_position(self):
        if not shutil.which("strace"):
            self.skipTest("needs strace")
        with open(self.dir / "data", "rb") as data:
            # A stop at each read would be a pause on a busy machine, and the tracer asks after a pause.
            subprocess.run([*"strace -f --seccomp-bpf -e trace=lseek -o calls".split(), GPUIO,
                            *"trace -o t -- dd".split(),
                            *"of=/dev/null bs=256 status=none".split()],
                           stdin=data, cwd=self.dir, env=self.env, check=True, timeout=PATIENCE_SECONDS)
        self.assertEqual([e.offset for e in Trace(self.dir / "t").of("data", "read")], list(range(0, MIB + 1, 256)))
        self.assertLess((self.dir / "calls").read_text().count("lseek(0,"), MIB // 256 / 8)

    def test_a_copy_in_the_kernel_is_a_read_and_a_write(self):
        trace = self.trace(POSIX, "copies")
        self.assertEqual([(e.offset, e.result) for e in trace.of("data", "read", "write")],
                         [(0, 1), (1, 2), (3, 3), (MIB - 4, 4), (90, 5), (6, 6), (12, 7)])
        self.assertEqual([(e.offset, e.result) for e in trace.of("new", "write")],
                         [(0, 2), (2, 3), (70, 4), (5, 5), (200, 6), (10, 8),
                          (2 * MIB, -errno.EFBIG)])

    def test_io_that_cannot_be_seen_is_noted(self):
        def notes(*command):
            self.trace(*command)
            return " ".join(self.result("analyze t")["notes"])

        (self.dir / "data").write_bytes(bytes(4 * MIB))
        mapped = "import mmap, os; mmap.mmap(os.open('data', os.O_RDWR), 0).read()"
        self.assertRegex(notes(sys.executable, "-S", "-c", mapped), r"/data \(4 MiB\).*mmap")
        self.assertRegex(notes("md5sum", "data"), r"/data \(4 MiB\).*stdio")
        self.assertRegex(notes("sh", "-c", "head -c 2M /dev/zero | tee new >/dev/null"),
                         r"/new \(2.* MiB\)")
        self.assertEqual(notes("dd", "if=data", "of=/dev/null", "bs=1M"), "")

    def test_an_inherited_descriptor(self):
        with open(self.dir / "data", "rb", buffering=0) as data:
            data.seek(1000)
            trace = self.trace("dd", "of=/dev/null", "bs=10", "count=2", stdin=data)
        self.assertEqual([e.offset for e in trace.of("data", "read")], [1000, 1010])

    def test_only_files_are_recorded(self):
        trace = self.trace(POSIX, "not_files")
        self.assertEqual(trace.events, trace.of("data"))
        self.assertEqual([e.size for e in trace.of("data", "read", "write")], [1])

    def test_a_block_device(self):
        device, _ = machine.loop_device(self, MIB)
        trace = self.trace("dd", f"if={device}", "of=/dev/null", "bs=4k", "count=3")
        self.assertEqual(trace.transfers(device.name), {("posix", "read"): 3})

    def test_times_are_those_of_the_monotonic_clock(self):
        events = self.trace(POSIX, "timed").of("data", "read")
        readings = [int(line) for line in self.done.stdout.split()]
        self.assertEqual(len(events), len(readings) - 1)
        self.assertLess(max(max(before - event.start, event.start + event.duration - after)
                            for event, before, after in zip(events, readings, readings[1:])), 2000)

    def test_threads_that_come_and_go(self):
        self.assertEqual(list(self.reads(self.trace(POSIX, "threads"), "tid").values()), [100] * 80)

    def test_fork_spawn_vfork_and_exec(self):
        trace = self.trace(POSIX, "children")
        self.assertEqual(list(self.reads(trace, "pid").values()), [400, 100, 100, 100])
        self.assertEqual((trace.transfers("other"), self.names()), ({}, ["t"]))

    def test_closing_every_descriptor_and_leaving_the_folder(self):
        self.assertEqual(self.trace(POSIX, "closes_everything").transfers("data"),
                         {("posix", "read"): 10_000})

    def test_io_in_a_signal_handler_is_recorded_or_counted(self):
        trace = self.trace(POSIX, "signals")
        sizes = self.reads(trace, "size")
        self.assertEqual((sizes[1], sizes[2] + trace.dropped), (100_000, int(self.done.stdout)))

    def test_a_child_that_outlives_the_command_and_the_binary(self):
        shutil.copy(GPUIO, self.dir / "gpuio")
        os.mkfifo(self.dir / "gate")
        script = f"(read line <gate; {POSIX} hundred) &"
        with subprocess.Popen(["./gpuio", "trace", "-o", "t", "--", "sh", "-c", script],
                              cwd=self.dir, env=self.env, stderr=subprocess.PIPE) as process:
            process.wait(PATIENCE_SECONDS)
            (self.dir / "gpuio").unlink()
            (self.dir / "gate").write_text("\n")
            self.assertEqual(process.stderr.read(), b"")
        self.assertEqual(len(Trace(self.dir / "t").of("data", "read")), 100)


class Unchanged(TraceCase):
    def test_output_input_and_exit_status(self):
        self.trace("sh", "-c", 'cat; echo "$1" >&2; exit 7', "sh", "--help", input="a\n", code=7)
        self.assertEqual((self.done.stdout, self.done.stderr), ("a\n", "--help\n"))

    def test_a_killed_program_leaves_all_its_events(self):
        trace = self.trace(POSIX, "killed", code=-signal.SIGKILL)
        self.assertEqual(len(trace.of("data", "read")), 100)

    def test_no_signal_is_left_ignored(self):
        self.trace("sh", "-c", "kill -XFSZ $$", code=-signal.SIGXFSZ)

    def test_the_umask_is_the_programs_and_does_not_hide_the_library(self):
        self.trace("sh", "-c", 'umask; stat -c %a "${LD_PRELOAD%%:*}"', umask=0o077)
        self.assertEqual(self.done.stdout.split(), ["0077", "644"])

    def test_the_users_own_preload_stays(self):
        self.env["LD_PRELOAD"] = "libm.so.6"
        self.env["ASAN_OPTIONS"] = "verify_asan_link_order=0"
        self.trace("cat", "/proc/self/maps")
        self.assertIn("libm.so", self.done.stdout)


class Limits(TraceCase):
    def assert_all_accounted_for(self, trace):
        self.assertGreater(trace.dropped, 0)
        self.assertEqual(len(trace.events) + trace.dropped, 1 + 100_000)

    def test_the_size_limit(self):
        self.assert_all_accounted_for(self.trace(POSIX, "many", options="--max-size 100k"))
        self.assertEqual((self.dir / "t").stat().st_size, 100 * KIB)

    def test_a_full_disk(self):
        self.assert_all_accounted_for(
            self.trace(POSIX, "many", to=machine.small_tmpfs(self, 200 * KIB) / "t"))

    def test_the_programs_limit_on_file_sizes(self):
        self.assert_all_accounted_for(self.trace(POSIX, "small_files_only"))

    def test_only_slow_or_failed(self):
        everything = self.trace(POSIX, "variants").events
        for options in "--failed", "--slow 60m":
            trace = self.trace(POSIX, "variants", options=options)
            self.assertEqual([e.result for e in trace.events], [-errno.EBADF, -errno.ENOENT])
            self.assertEqual(trace.filtered, len(everything) - 2)
        self.use_gpu(transfer_us=20_000)
        trace = self.trace(GPUIO, *"run --engine gds --file data --size 1m --bs 256k".split(),
                           options="--slow 20ms")
        self.assertEqual(trace.transfers("data")["cufile", "read"], 4)
        self.assertGreaterEqual(min(e.duration for e in trace.events if e.result >= 0), 20e6)

    def test_bad_input_changes_nothing(self):
        self.trace(POSIX, "hundred")
        (self.dir / "u.rank0").write_text("mine")
        for words, says in (
            ("-o data -- true", "data would replace a file of another kind"),
            ("-o u -- true", "u.rank0 would replace a file of another kind"),
            ("-o t -- no-such-program", "not on the PATH"),
            ("-o t -- ./data", "not executable"),
            ("-o t true", "goes after --"),
            ("-o t --", "missing command"),
            ("-- true", "missing -o FILE"),
            ("-o /dev/null -- true", "needs a regular file"),
            ("-o no/t -- true", "cannot write no/t"),
            ("-o t --slow soon -- true", "--slow"),
            ("-o t --max-size 1k -- true", "64k or more"),
        ):
            with self.subTest(words):
                self.refused("trace", words, says=says)


class Cufile(TraceCase):
    def plugin(self):
        self.use_gpu(gpus=4, fail_at=1)
        self.env.update(PLUGIN=str(BUILD / "traced" / "plugin.so"), CUDA_VISIBLE_DEVICES="2,3")
        # LeakSanitizer of gcc 12 misreads a plug-in's thread-local storage and crashes, untraced too.
        self.env["ASAN_OPTIONS"] = "intercept_tls_get_addr=0"
        return self.trace(BUILD / "traced" / "host", "plugin")

    def test_a_plugin_that_is_linked_to_libcufile(self):
        trace = self.plugin()
        events = trace.of("data", "read", "write")
        batch = [("batch", "write" if i % 2 else "read", i * 64 * KIB, size, size)
                 for i, size in enumerate(range(4 * KIB, 33 * KIB, 4 * KIB))]
        self.assertCountEqual([(e.api, e.op, e.offset, e.size, e.result) for e in events], [
            ("cufile", "read", 0, KIB, -errno.EIO), ("cufile", "read", KIB, KIB, KIB),
            ("cufile", "read", 4 * KIB, 2 * KIB, 2 * KIB),
            ("cufile", "write", 8 * KIB, 3 * KIB, 3 * KIB), *batch, *batch,
            ("batch", "read", 0, 4 * KIB, -errno.ECANCELED),
            ("stream", "read", 12 * KIB, 5 * KIB, 5 * KIB)])
        self.assertEqual(trace.dropped, 1, "the entry of the batch that was destroyed")
        self.assertEqual([e.api for e in events if e.duration == UNTIMED], ["stream"])
        self.assertEqual([e.size for e in events if e.unaligned], [2 * KIB])
        self.assertEqual(len(trace.of("data", "open")), 2, "libcufile's own is left out")

    def test_the_gpu_of_each_buffer(self):
        self.env["GLOBAL"] = "1"
        trace = self.plugin()
        gpus = [e.gpu for e in trace.of("data", "read", "write")]
        self.assertEqual(gpus, [3, -1] + [3] * 20)
        self.assertEqual([(e.op, e.size, e.gpu) for e in trace.events if "register" in e.op],
                         [("register", MIB, 3), ("deregister", MIB, 3)])

    def test_the_gpu_with_a_driver_that_knows_no_mappings(self):
        self.env.update(GLOBAL="1", BEFORE_CUDA_11_7="1")
        self.assertEqual([e.gpu for e in self.plugin().of("data", "read", "write")], [3, -1] + [3] * 20)

    def test_an_address_that_passes_to_another_gpu(self):
        self.env.update(GLOBAL="1", REUSE="1")
        self.assertEqual([e.gpu for e in self.plugin().of("data", "read")], [3, 2, 2, 2, 3, 3, 3, 2])

    def test_a_program_that_finds_libcufile_by_dlopen(self):
        self.use_gpu()
        for engine, api in zip(CUFILE_ENGINES, ("cufile", "batch", "stream")):
            with self.subTest(engine):
                trace = self.trace(GPUIO, *"run --file data --size 1m --bs 16k --threads 2".split(),
                                   "--engine", engine)
                blocks = [e for e in trace.of("data", "read") if e.size == 16 * KIB]
                self.assertEqual(sorted((e.api, e.offset) for e in blocks),
                                 [(api, offset) for offset in range(0, MIB, 16 * KIB)])

    def test_a_file_that_libcufile_refuses(self):
        self.use_gpu(no_udev=1)
        trace = self.trace(GPUIO, *"run --file data --size 1m --engine gds".split(), code=None)
        self.assertIn(("cufile", -5027), [(e.api, e.result) for e in trace.of("data", "open")])


class Ranks(TraceCase):
    def mpirun(self, count, *argv):
        if not shutil.which("mpirun"):
            self.skipTest("needs mpirun")
        self.env.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
                        OMPI_MCA_rmaps_base_oversubscribe="1")
        return ["mpirun", "-np", str(count), *argv]

    def launch(self, argv, **variables):
        subprocess.run(argv, cwd=self.dir, env={**self.env, **variables}, check=True,
                       timeout=PATIENCE_SECONDS)

    def assert_ranks(self, count):
        self.assertEqual(self.reads(Trace(self.dir / "t"), "rank"), dict.fromkeys(range(count), 100))
        self.assertEqual(self.names(), ["t", *(f"t.rank{rank}" for rank in range(count))])

    def test_inside_and_around_mpirun_and_no_earlier_rank_stays(self):
        traced = self.command("trace -o t --", POSIX, "hundred")
        self.launch(self.mpirun(4, *traced))
        self.assert_ranks(4)
        self.trace(*self.mpirun(3, POSIX, "hundred"))
        self.assert_ranks(3)
        self.launch(self.mpirun(2, *traced))
        self.assert_ranks(2)

    def test_a_trace_that_another_rank_makes_meanwhile_is_no_obstacle(self):
        """strace hides the file from the first looks at it."""
        machine.tool(self, "strace", "-o", "/dev/null", "true")
        path = self.dir / "t"
        self.trace("true")
        for looks in range(1, 9):
            hidden = ["strace", "-o", "/dev/null", "-P", path, "-e", f"inject=%%stat:error=ENOENT:when=1..{looks}"]
            self.launch([*hidden, *self.command("trace -o", path, "-- true")])

    def test_a_process_on_another_host_has_a_file_of_its_own(self):
        machine.tool(self, "unshare", "--uts", "hostname", "other")
        self.trace("unshare", "--uts", "sh", "-c", f"hostname other; {POSIX} hundred")
        self.assertEqual(self.names(), ["t", "t.host-other"])
        self.assertEqual(len(Trace(self.dir / "t").of("data", "read")), 100)

    def test_a_job_that_lacks_a_rank_has_no_rates(self):
        self.launch(self.command("trace -o t --", POSIX, "hundred"), PMI_RANK="0", PMI_SIZE="2")
        job, rank = self.result("analyze t"), self.result("analyze t.rank0")
        self.assertEqual((job["complete"], job["read"]["ops"], job["read"]["iops"]),
                         (False, 100, None))
        self.assertGreater(rank["read"]["iops"], 0)

    def test_a_launcher_that_gives_its_jobs_no_name(self):
        for order in (0, 1, 2), (2, 0, 1), (1, 2, 0):
            for position, rank in enumerate(order):
                self.launch(self.command("trace -o t --", POSIX, "hundred"), PMI_RANK=str(rank),
                            PMI_SIZE="3")
                self.assertEqual(set(self.reads(Trace(self.dir / "t"), "rank")),
                                 set(order[:position + 1]))
            self.assert_ranks(3)
