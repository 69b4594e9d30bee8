"""Commands that meet on the same data files, and what a command removes."""

import errno
import fcntl
import os
import shutil
import signal

import machine
from harness import MIB, Case
from ranks import RanksCase

RUN = "run --engine psync --size 1m --bs 64k"
FOREVER = "--runtime 100s --rate-iops 100"


def is_running(process):
    with open(f"/proc/{process.pid}/task/{process.pid}/children") as children:
        return any(len(os.listdir(f"/proc/{pid}/task")) > 1 for pid in children.read().split()
                   if os.path.exists(f"/proc/{pid}/task"))


class LockCase(Case):
    def hold(self, *words, path="data", **popen):
        """Starts a run that goes on until the test ends it."""
        process = self.start(RUN, FOREVER, *words, **popen)

        def is_ready():
            try:
                return (self.dir / path).exists() and is_running(process)
            except OSError:
                return False

        self.wait_until(is_ready, "its workers run")
        return process

    def assert_in_use(self, *words, by, doing, code=2):
        done = self.gpuio(*words, code=code)
        self.assertRegex(done.stderr, f"in use: another gpuio, process {by.pid}, is {doing}")

    def stop(self, process):
        process.terminate()
        return self.finish(process, 143)


class TwoCommands(LockCase):
    def test_a_writer_has_the_file_alone(self):
        writer = self.hold("--file data --rw write")
        (self.dir / "sub").mkdir()
        (self.dir / "sub/link").symlink_to("../data")
        for words in "--file data", "--file ./data --rw write", "--file sub/link":
            self.assert_in_use(RUN, words, by=writer, doing="writing")
        self.gpuio(RUN, "--file data --dry-run")
        self.gpuio(RUN, "--file data2 --rw write")
        self.stop(writer)
        self.gpuio(RUN, "--file data --rw write")

    def test_readers_share_a_file_once_it_is_laid_out(self):
        reader = self.hold("--file data")
        self.gpuio(RUN, "--file data --verify")
        self.assert_in_use(RUN, "--file data --rw write", by=reader, doing="reading")

    def test_the_right_process_is_named_among_several(self):
        first = self.hold("--file data0 --rw write", path="data0")
        second = self.hold("--file data1 --rw write", path="data1")
        self.assert_in_use(RUN, "--file data0", by=first, doing="writing")
        self.assert_in_use(RUN, "--file data1", by=second, doing="writing")

    def test_a_file_that_a_later_point_will_lay_out(self):
        (self.dir / "job.ini").write_text("[a]\nfile=data\nphase=a\n[b]\nfile=later\nphase=b\n")
        first = self.hold("job.ini")
        self.assert_in_use(RUN, "--file later", by=first, doing="laying it out")

    def test_a_killed_command_leaves_no_lock(self):
        writer = self.hold("--file data --rw write")
        os.killpg(writer.pid, signal.SIGKILL)
        self.finish(writer, -9)
        self.gpuio(RUN, "--file data --rw write")

    def test_commands_that_start_together_never_spoil_a_layout(self):
        for attempt in range(3):
            words = f"run --engine psync --dir d{attempt} --size 32m --verify"
            processes = [self.start(words) for _ in range(4)]
            ends = [self.finish(process, None) for process in processes]
            self.assertIn(0, [end.returncode for end in ends])
            for end in ends:
                if end.returncode:
                    self.assertEqual(end.returncode, 2, end.stderr)
                    self.assertIn("in use: another gpuio", end.stderr)
            self.gpuio(words)
            self.assertEqual(os.listdir(self.dir / f"d{attempt}"), ["gpuio.0"])

    def test_a_partial_file_that_another_host_holds(self):
        with open(self.dir / "data.gpuio-partial", "wb") as partial:
            fcntl.lockf(partial, fcntl.LOCK_EX)
            for words in f"{RUN} --file data", "clean .":
                done = self.gpuio(words, code=3)
                self.assertIn("is laying it out", done.stderr)
                self.assertEqual(os.fstat(partial.fileno()).st_nlink, 1)
        self.gpuio(RUN, "--file data")

    def test_drop_ins_share_a_file_as_gdsio_does(self):
        words = "gdsio -f data -x 1 -I 1 -s 1m -i 64k"
        first = self.start(words, "-T 100")
        self.wait_until((self.dir / "data").exists, "it writes")
        self.gpuio(words)
        self.assert_in_use(RUN, "--file data --rw write", by=first, doing="reading")

    def test_where_locks_are_refused_a_run_goes_on(self):
        deny = machine.fail_fcntl([fcntl.F_OFD_GETLK, fcntl.F_OFD_SETLK], errno.ENOLCK)
        self.gpuio(RUN, "--dir d --rw read,write --cleanup", preexec_fn=deny)
        self.assertEqual(self.snapshot(), {})


class Removal(LockCase):
    def test_clean_spares_a_file_in_use(self):
        self.gpuio(RUN, "--file idle")
        reader = self.hold("--file data")
        self.assert_in_use("clean .", by=reader, doing="reading", code=3)
        self.assertEqual(os.listdir(self.dir), ["data"])

    def test_cleanup_spares_a_file_that_another_reads(self):
        first = self.hold("--file data --cleanup")
        second = self.hold("--file data")
        self.assertIn(f"process {second.pid}", self.stop(first).stderr)
        self.assertTrue((self.dir / "data").exists())

    def test_cleanup_spares_a_file_that_was_put_in_its_place(self):
        self.gpuio(RUN, "--file earlier")
        (self.dir / "thesis").write_bytes(b"mine " * MIB)
        for put, source in (shutil.copyfile, "thesis"), (os.rename, "thesis"), (os.rename, "earlier"):
            with self.subTest(put=put.__name__, source=source):
                content = (self.dir / source).read_bytes()
                process = self.hold("--file data --cleanup")
                put(self.dir / source, self.dir / "data")
                process.terminate()
                self.assertIn("data is kept", self.finish(process, None).stderr)
                self.assertEqual((self.dir / "data").read_bytes(), content)
                (self.dir / "data").unlink()

    def test_unlink_in_one_section_leaves_what_fio_leaves(self):
        job = self.scratch(None) / "job.fio"
        job.write_text("[global]\nbs=1m\nsize=2m\nrw=write\n[keep]\n[temporary]\nunlink=1\n"
                       "[later]\nstonewall\nnumjobs=2\n")
        self.gpuio("run", job)
        left = ["keep.0.0", "later.0.0", "later.1.0"]
        self.assertEqual(sorted(os.listdir(self.dir)), left)
        folder = self.scratch(None)
        machine.tool(self, "fio", f"--directory={folder}", job)
        self.assertEqual(sorted(os.listdir(folder)), left)


class Ranks(RanksCase, LockCase):
    ranks = 2

    def test_ranks_in_containers_of_one_host_share_their_file(self):
        self.on_two_hosts()
        self.gpuio("run --engine psync --file data --size 1m --bs 64k --rw write,read --cleanup")
        self.assertEqual(self.snapshot(), {})

    def test_a_launch_is_refused_if_the_file_of_one_rank_is_in_use(self):
        self.ranks = 0
        writer = self.hold("--file gpuio.r1.0 --rw write", path="gpuio.r1.0")
        self.ranks = 2
        self.assert_in_use(RUN, "--dir .", by=writer, doing="writing")
        self.assertEqual(os.listdir(self.dir), ["gpuio.r1.0"])
