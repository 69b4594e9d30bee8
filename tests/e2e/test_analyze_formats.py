"""Other tools' traces: fio's iologs and the text of darshan-dxt-parser."""

import json
import shutil
import subprocess
import unittest

from harness import KIB, MIB, SAMPLES, Case, needs_samples
from made_up_trace import MS, US, darshan_block, stream

IOLOG = """fio version 2 iolog
/d/a file add
/d/a file open
/d/a file write 0 4096
/d/a file wait 5000 0
/d/a file sync 0 0
/d/a file trim 0 4096
/d/a file read 0 1000
/d/a file read 1000 3000
/d/a file close
"""
WRITES = stream(40, MIB, start=50 * MS, op="write")
DARSHAN = ("# darshan log version: 3.41\n# exe: ./solver -n 3\n" +
           darshan_block("POSIX", 0, "/lus/my file", WRITES + stream(50, 64 * KIB), "  [  7] [ 12]") +
           darshan_block("POSIX", 1, "/lus/my file", WRITES, "   N/A") +
           darshan_block("MPIIO", 0, "/lus/my file", stream(1, 80 * MIB, op="write")))


def totals(document):
    return [document[op][key] for op in ("read", "write") for key in ("ops", "bytes")]


class FormatCase(Case):
    def analyze(self, text, *flags):
        (self.dir / "t").write_bytes(text.encode())
        return self.result("analyze t", *flags)

    def rejects(self, text, says, *flags):
        (self.dir / "t").write_text(text)
        self.refused("analyze t --json out.json", *flags, says=says)


class Iolog(FormatCase):
    @unittest.skipUnless(shutil.which("fio"), "fio is not installed")
    def test_counts_equal_those_of_the_fio_that_wrote_it(self):
        done = subprocess.run(
            "fio --name=j --ioengine=null --size=32m --rw=randrw --bsrange=4k-64k --write_iolog=t "
            "--output-format=json".split(), cwd=self.dir, capture_output=True, check=True)
        (job,) = json.loads(done.stdout)["jobs"]
        document = self.result("analyze t")
        self.assertEqual(totals(document), [job[op][key] for op in ("read", "write")
                                            for key in ("total_ios", "io_bytes")])
        self.assertLess(document["read"]["sequential_share"], 0.5)
        self.assertEqual([document["read"]["latency_ns"], document["concurrency"]], [None, None])

    def test_version_2_gives_nothing_that_needs_times(self):
        document = self.analyze(IOLOG)
        self.assertEqual(totals(document), [2, 4000, 1, 4096])
        self.assertEqual([file["name"] for file in document["files"]], ["/d/a file"])
        self.assertEqual([document["seconds"], document["phases"], document["read"]["iops"],
                          document["read"]["failed"]], [None] * 4)
        self.assertIn("trims", document["notes"][0])
        self.refused("analyze t --perfetto p.json", says="no times")

    def test_version_3_counts_microseconds_and_a_thread_for_each_job(self):
        job = "fio version 3 iolog\n" + "".join(f"{i * 1000} /a read {i * 4096} 4096\n" for i in range(101))
        document = self.analyze(job * 2)
        self.assertEqual((document["seconds"], len(document["threads"])), (0.1, 2))
        self.assertEqual([finding["code"] for finding in document["findings"]], ["small-io"])

    def test_bad_lines_are_named(self):
        for line in ("/a read 0", "/a read 0 -1", "/a read 0 4k", "/a seek 0 1", "read 0 1",
                     "/a read 99999999999999999999 1", "/a read 0 4294967296"):
            self.rejects(f"fio version 2 iolog\n\n{line}\n", f"t:3: cannot read '{line}'")
        self.rejects("fio version 3 iolog\n/a read 0 1\n", "t:2: ")
        self.rejects("fio version 3 iolog\n5 /a wait 100 0\n", "t:2: ")
        self.rejects("fio version 4 iolog\n", "versions 2 and 3")

    def test_a_cut_off_last_line_is_noted(self):
        document = self.analyze(IOLOG + "/d/a file read 40")
        self.assertEqual((totals(document)[0], document["complete"]), (2, False))
        self.assertIn("cut off", document["notes"][0])


class Darshan(FormatCase):
    def test_one_layer_is_read_and_put_in_order(self):
        document = self.analyze(DARSHAN)
        self.assertEqual(totals(document), [50, 50 * 64 * KIB, 80, 80 * MIB])
        self.assertEqual([phase["kind"] for phase in document["phases"]], ["read", "write"])
        self.assertEqual([thread["name"] for thread in document["threads"]], ["n0 rank 0", "n1 rank 1"])
        self.assertEqual([document["command"], document["files"][0]["name"],
                          document["concurrency"]["max"], document["write"]["latency_ns"]["max"]],
                         ["./solver -n 3", "/lus/my file", 2, MS])
        self.assertEqual(totals(self.analyze(DARSHAN, "--layer mpiio")), [0, 0, 1, 80 * MIB])

    def test_rounding_is_not_taken_for_latency(self):
        document = self.analyze(darshan_block("POSIX", 0, "/a", stream(500, MIB, duration=7 * US)))
        self.assertEqual(set(document["read"]["latency_ns"].values()), {None})
        self.assertEqual([document["concurrency"], document["slowest"]], [None, []])

    def test_a_trace_that_is_not_whole_says_so(self):
        warning = "# *WARNING*: The DXT_POSIX module contains incomplete data!\n"
        for text in DARSHAN + warning, "".join(DARSHAN.splitlines(keepends=True)[:30]):
            document = self.analyze(text)
            self.assertEqual([document["complete"], document["write"]["iops"]], [False, None])
        self.assertTrue(self.analyze(DARSHAN + warning, "--layer MPIIO")["complete"])

    def test_refusals(self):
        self.rejects(DARSHAN, "use POSIX or MPIIO", "--layer both")
        self.rejects(IOLOG, "--layer is for Darshan", "--layer POSIX")
        self.rejects(darshan_block("MPIIO", 0, "/a", WRITES), "use --layer MPIIO")
        self.rejects("# darshan log version: 3.41\n", "DXT_ENABLE_IO_TRACE")
        self.rejects(DARSHAN.replace("0.0500", "0,0500"), "t:7: cannot read")

    @needs_samples
    def test_the_sample_of_darshans_manual(self):
        for layer in "POSIX", "MPIIO":
            document = self.result("analyze", SAMPLES / "traces" / "darshan-dxt-3.6.txt", "--layer", layer)
            self.assertEqual(totals(document), [6, 60, 8, 120])
            self.assertEqual((len(document["files"]), len(document["threads"])), (1, 8))


class Input(FormatCase):
    def test_text_as_users_save_it(self):
        for text in IOLOG, DARSHAN:
            clean = self.analyze(text)
            for saved in ("\ufeff" + text, text.replace("\n", "\r\n"), text.rstrip(),
                          "\n" + text.replace("\n", " \n\n"), text.replace(" ", "\xa0"),
                          text.replace("\n", "\x1b[0m\n\x1b[01;32m\x1b[K")):
                self.assertEqual(self.analyze(saved), clean)
            self.assertEqual(self.result("analyze -", input=text), clean)

    def test_what_is_no_trace(self):
        self.rejects("", "t is empty")
        self.rejects(DARSHAN.replace("\n", "\r"), "carriage return")
        self.rejects("# a comment\nhello\n", "t is not a trace")
        self.refused("analyze absent", says="cannot read absent")
        self.refused("analyze .", says="Is a directory")

    def test_outputs_replace_neither_the_input_nor_each_other(self):
        (self.dir / "t").write_text(DARSHAN)
        for flag in "json", "perfetto", "job-file":
            self.refused(f"analyze t --{flag} ./t", says="would replace an input")
        self.refused("analyze t --json x --perfetto ./x", says="both name")
        self.refused("analyze t --json - --job-file -", says="both name")
        self.refused("analyze t --json x --job-file absent/y", says="cannot write absent/y")
        self.refused("analyze t --top 0", says="--top")

    def test_a_cufile_log_goes_to_its_own_reader(self):
        (self.dir / "t").write_text(
            " 01-02-2025 10:00:00:000 [pid=7 tid=7] ERROR  cufio:1 something went wrong\n")
        self.assertIn("something went wrong", json.dumps(self.result("analyze t")))
        self.refused("analyze t --job-file j", says="need a trace")
