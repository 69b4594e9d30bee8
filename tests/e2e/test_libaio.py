"""The engine that takes io_uring's place where that is forbidden."""

import errno
import pathlib

import machine
from harness import MIB, Case, warning_codes, warning_text

NO_IO_URING = machine.deny_system_call(machine.IO_URING_SETUP, errno.EPERM)
NO_AIO = machine.deny_system_call(machine.SYSTEM_CALLS["io_setup"], errno.ENOSYS)


class Libaio(Case):
    def setUp(self):
        super().setUp()
        self.disk, _ = machine.loop_device(self, 4 * MIB)

    def options(self, *words, **popen):
        """Those of a verified write."""
        (point,) = self.result("run --rw write --bs 64k --verify --overwrite --file", self.disk,
                               *words, **popen)["points"]
        self.assertEqual(point["runs"][0]["verified_bytes"], 4 * MIB)
        self.assertNotIn("degraded", warning_codes(point["runs"][0]))
        return point["jobs"][0]["options"]

    def test_auto_takes_it_only_where_io_uring_is_forbidden(self):
        self.assertEqual(self.options()["engine"], "io_uring")
        self.assertEqual(self.options(preexec_fn=NO_IO_URING)["engine"], "libaio")

    def test_bounce_takes_it_there_too(self):
        self.use_gpu()
        self.assertEqual(self.options("--engine bounce", preexec_fn=NO_IO_URING)["host_engine"], "libaio")

    def test_auto_takes_psync_for_buffered_io_and_where_both_are_forbidden(self):
        self.assertEqual(self.options("--direct off", preexec_fn=NO_IO_URING)["engine"], "psync")
        self.assertEqual(self.options(preexec_fn=lambda: (NO_IO_URING(), NO_AIO()))["engine"], "psync")

    def test_it_is_refused_where_it_is_forbidden(self):
        self.refused("run --engine libaio --file new --size 1m", code=4, preexec_fn=NO_AIO,
                     says=["seccomp", "psync"])

    def test_a_depth_that_buffered_io_cannot_reach_is_a_warning(self):
        run = self.one_run("--engine libaio --direct off --depth 8 --file", self.disk)
        self.assertIn("one request at a time", warning_text(run, "degraded"))

    def test_a_refused_request_names_its_place_and_the_cause(self):
        deny = machine.deny_system_call(machine.SYSTEM_CALLS["io_submit"], errno.EIO)
        done = self.gpuio("run --engine libaio --bs 1m --file", self.disk, code=3, preexec_fn=deny)
        self.assertIn("1048576 bytes at offset 0: Input/output error", done.stderr)

    def test_the_limit_on_all_queues_is_named(self):
        full = machine.deny_system_call(machine.SYSTEM_CALLS["io_setup"], errno.EAGAIN)
        self.refused("run --engine libaio --file", self.disk, code=4, preexec_fn=full, says="fs.aio-max-nr")

    def test_a_fio_job_runs_on_it(self):
        pathlib.Path(self.dir, "job.fio").write_text(
            f"[j]\nfilename={self.disk}\nioengine=libaio\ndirect=1\niodepth=4\n")
        (point,) = self.result("run job.fio", preexec_fn=NO_IO_URING)["points"]
        self.assertEqual(point["jobs"][0]["options"]["engine"], "libaio")
        self.assertEqual(point["runs"][0]["read"]["bytes"], 4 * MIB)
